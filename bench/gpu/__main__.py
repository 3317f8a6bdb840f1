import sys

import torch

import tilework as tw
from bench import runner
from bench.gpu import card, conv2d, memory

if "cuda:0" not in tw.devices() or not torch.cuda.is_available():
    sys.exit("This needs a GPU that both Tilework and PyTorch were built for.")
torch.backends.cudnn.benchmark = True
torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
runner.main("bench.gpu", [conv2d, memory], card.measure, card.alternate)
