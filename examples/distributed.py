"""Shards a batch over ranks, and then trains an accelerated model with DistributedDataParallel.

torchrun --nproc-per-node 2 --master-addr 127.0.0.1 examples/distributed.py
"""

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

import tilework as tw
from tilework.torch import accelerate


def shard_of(batch: torch.Tensor) -> torch.Tensor:
    return batch.chunk(dist.get_world_size())[dist.get_rank()]


def gathered(mine: torch.Tensor) -> list[torch.Tensor]:
    everyone = [torch.empty_like(mine) for _ in range(dist.get_world_size())]
    dist.all_gather(everyone, mine)
    return everyone


def convolve_in_shards() -> str:
    batch = torch.randn(3 * dist.get_world_size(), 32, 28, 28)
    conv = tw.Conv2d(torch.randn(64, 32, 3, 3), pads=1)
    same = torch.equal(torch.cat(gathered(conv(shard_of(batch)))), conv(batch))
    return f"The shards have the bits of one process: {same}"


def train() -> str:
    def make() -> nn.Module:
        return nn.Sequential(nn.Conv2d(3, 16, 3, padding=1), nn.ReLU(), nn.Conv2d(16, 1, 1))

    images = torch.randn(4 * dist.get_world_size(), 3, 16, 16)
    with torch.no_grad():
        targets = make()(images)
    model = DistributedDataParallel(accelerate(make()))
    optimiser = torch.optim.Adam(model.parameters(), 0.01)
    losses = []
    for _ in range(50):
        loss = nn.functional.mse_loss(model(shard_of(images)), shard_of(targets))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    weights = gathered(nn.utils.parameters_to_vector(model.parameters()).detach())
    agree = all(torch.equal(each, weights[0]) for each in weights)
    return f"The loss fell from {losses[0]:.4f} to {losses[-1]:.4f}, and the ranks agree: {agree}"


def main() -> None:
    dist.init_process_group("gloo")
    torch.manual_seed(0)  # so that every rank makes the same data
    for step in (convolve_in_shards, train):
        result = step()
        if dist.get_rank() == 0:
            print(result)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
