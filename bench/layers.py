"""Tables of convolution layers, which the tests read too."""

import csv
from dataclasses import dataclass
from pathlib import Path

TABLES = Path(__file__).parent / "workloads"


@dataclass(frozen=True)
class Layer:
    name: str
    kind: str
    image: tuple[int, int, int]  # C_in, H, W
    filter: tuple[int, int, int, int]
    strides: tuple[int, int]
    pads: tuple[int, int, int, int]  # top, bottom, left, right
    dilations: tuple[int, int]
    groups: int

    @property
    def attributes(self) -> tuple[tuple[int, int], tuple[int, int, int, int], tuple[int, int], int]:
        """The arguments of `tw.conv2d` that follow the bias."""
        return self.strides, self.pads, self.dilations, self.groups

    @property
    def output(self) -> tuple[int, int, int]:
        def size(axis: int) -> int:
            padded = self.image[1 + axis] + self.pads[2 * axis] + self.pads[2 * axis + 1]
            reach = (self.filter[2 + axis] - 1) * self.dilations[axis] + 1
            return (padded - reach) // self.strides[axis] + 1

        return self.filter[0], size(0), size(1)


def read_layers(table: str = "conv2d") -> list[Layer]:
    with (TABLES / f"{table}.csv").open(newline="") as file:
        return [_layer(row.pop("name"), row.pop("class"), row) for row in csv.DictReader(file)]


def _layer(name: str, kind: str, row: dict[str, str]) -> Layer:
    n = {column: int(value) for column, value in row.items()}
    return Layer(
        name,
        kind,
        image=(n["c_in"], n["h"], n["w"]),
        filter=(n["c_out"], n["c_in"] // n["groups"], n["kh"], n["kw"]),
        strides=(n["stride_h"], n["stride_w"]),
        pads=(n["pad_top"], n["pad_bottom"], n["pad_left"], n["pad_right"]),
        dilations=(n["dil_h"], n["dil_w"]),
        groups=n["groups"],
    )
