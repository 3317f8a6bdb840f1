from bench import runner
from bench.gpu import card, conv2d, memory

card.set_up()
runner.main("bench.gpu", [conv2d, memory], card.measure, card.alternate)
