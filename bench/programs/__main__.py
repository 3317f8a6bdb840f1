import sys

from bench import decoders, programs

print("| Program | ms | Plain ONNX Runtime | Speed-up |\n| --- | --- | --- | --- |")
for name in sys.argv[1:] or programs.NAMES:
    ours, theirs = programs.compare(name, decoders.FOLDER.resolve(), rounds=7)
    print(f"| {name} | {ours * 1e3:.1f} | {theirs * 1e3:.1f} | {theirs / ours:.2f}x |", flush=True)
