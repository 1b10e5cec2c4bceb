"""Seeded networks, made of the blocks of published ones, against NumPy.

OAR_TEST_NETWORKS=5000 tries more of them.
"""

import os

import numpy as np
import pytest

from support.traced import FUNCTIONS, Net


class RandomNet(Net):
    """Each block takes a map and gives the next."""

    def __init__(self, seed):
        super().__init__(seed, ["true", "wrong", "true", "free"][seed % 4], seed % 7 == 6)
        self.maps = []

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def sizes(self, x):
        return self.first(x).shape

    def width(self, x):
        """A count of channels. Small maps get those that take the int16 and Winograd paths."""
        small = np.prod(self.sizes(x)[2:]) < 200
        return self.pick(1, 3, 8, 16, 19, 24, 33, *([104, 210] if small else []))

    def in_any_order(self, name, x, y):
        return self.combine(name, *self.pick((x, y), (y, x)))

    def scalar(self, x):
        number = self.numbers(*self.pick((), (1,), (1, 1, 1, 1)), low=0.5) * self.pick(1, -1)
        name = self.pick("add", "sub", "mul", "div", "scale")
        if name == "scale":
            return self.scale(x, self.pick(0.75, -1.25), self.pick(0.0, 0.25))
        return (
            self.combine(name, x, number) if name == "div" else self.in_any_order(name, x, number)
        )

    def per_channel(self, x):
        numbers = self.numbers(self.sizes(x)[1], low=0.5, high=1.5)
        name = self.pick("add", "mul", "sub")
        if self.pick(True, False):
            return self.combine(name, x, numbers, 3 if self.channels_last else 1)
        return self.in_any_order(name, x, self.stored(numbers.reshape(1, -1, 1, 1)))

    def per_position(self, x):
        shape = [self.pick(1, size) for size in x.shape[self.pick(0, 1, 3) :]]
        return self.in_any_order(self.pick("add", "mul"), x, self.numbers(*shape))

    def function(self, x):
        return self.apply(self.pick(*FUNCTIONS), x)

    def spelled_swish(self, x):
        if self.pick(True, False):
            return self.in_any_order("mul", x, self.apply(self.pick("sigmoid", "hard_sigmoid"), x))
        shifted = self.add(x, [3]) if self.pick(True, False) else self.scale(x, 1.0, 3.0)
        gate = self.apply(self.pick("clip", "relu6"), shifted)
        return self.combine("div", self.in_any_order("mul", x, gate), [6])

    def trimmings(self, x):
        for _ in range(self.pick(0, 1, 1, 2, 3)):
            linear = self.batch_norm, self.scalar, self.per_channel
            x = self.pick(*linear, self.function, self.function, self.spelled_swish)(x)
            self.maps.append(x)
        return x

    def usual_conv(self, x):
        return self.conv(x, self.width(x), self.pick(1, 1, 3, 3, 5), self.pick(1, 1, 1, 2))

    def depthwise(self, x):
        channels = self.sizes(x)[1]
        stride = self.pick(1, 1, 2, (2, 1))
        return self.conv(x, channels, self.pick(3, 3, 5, 7), stride, groups=channels)

    def odd_conv(self, x):
        channels = self.sizes(x)[1]
        groups = self.pick(*(g for g in (1, 2, 3, channels) if channels % g == 0))
        kernel, stride, dilation = (self.random.integers(1, 4, 2).tolist() for _ in range(3))
        pads = self.random.integers(0, 4, 4).tolist()
        for axis, size in enumerate(self.sizes(x)[2:]):
            needed = (kernel[axis] - 1) * dilation[axis] + 1 - size
            pads[2 * axis + 1] = max(pads[2 * axis + 1], needed)
        return self.conv(x, groups * self.pick(1, 2), kernel, stride, pads, dilation, groups)

    def transposed(self, x):
        channels = self.sizes(x)[1]
        if self.pick(True, False):
            stride = self.pick(2, 2, (1, 3))
            return self.deconv(x, self.pick(1, 5, 16), stride, stride)
        groups = self.pick(*(g for g in (1, 2, channels) if channels % g == 0))
        kernel, pad = self.pick((1, 0), (3, 1), (4, 1), ((2, 5), (0, 1, 2, 0)))
        stride, extra = self.pick((1, 0), (2, 0), (2, 1), ((3, 2), (2, 0)))
        return self.deconv(
            x, groups * self.pick(1, 2), kernel, stride, pad, self.pick(1, 1, 2), groups, extra
        )

    def residual(self, x):
        inner = self.trimmings(self.conv(x, self.width(x), self.pick(1, 3)))
        return self.in_any_order("add", x, self.conv(inner, self.sizes(x)[1], self.pick(1, 3)))

    def squeeze_excite(self, x):
        x = self.conv(x, self.sizes(x)[1] + 8, 1) if self.pick(True, False) else x
        scaled = self.in_any_order("mul", x, self.gate(x))
        return self.in_any_order("add", x, scaled) if self.pick(True, False) else scaled

    def branches(self, x):
        channels, groups = self.pick((self.width(x), 1), (self.sizes(x)[1],) * 2)
        total = None
        for _ in range(self.pick(2, 3)):
            branch = self.conv(x, channels, self.pick(1, 3, (1, 3), (3, 1), (5, 1)), groups=groups)
            branch = self.pick(self.batch_norm, self.trimmings)(branch)
            total = self.in_any_order("add", total, branch) if total else branch
        return total

    def enlarge(self, x):
        return self.upsample(x, self.pick(2, 2, (1, 2), 3, (4, 1)))

    def pyramid(self, x):
        coarse = self.pick(self.pool, self.usual_conv)(x)
        factor = self.pick(2, (2, 4), 3)
        fine = self.upsample(coarse, factor)
        fine = self.conv(fine, self.sizes(coarse)[1], 1) if self.pick(True, False) else fine
        other = self.upsample(self.trimmings(coarse), factor)
        if self.pick(True, False):
            joined = self.concat([fine, other, self.function(other)][: self.pick(2, 2, 3)])
            return self.conv(joined, 12, 1) if self.pick(True, False) else joined
        return self.in_any_order(self.pick("add", "add", "mul"), fine, other)

    def rejoin(self, x):
        """Meets an earlier map, wherever their shapes allow."""
        alike = [m for m in self.maps if self.sizes(m)[2:] == self.sizes(x)[2:]]
        other = self.pick(x, *alike)
        if other.shape == x.shape and self.pick(True, False):
            return self.in_any_order(self.pick("add", "add", "mul", "sub"), x, other)
        return self.concat([other, x])

    def block(self, x):
        blocks = [self.usual_conv, self.usual_conv, self.depthwise, self.depthwise, self.odd_conv]
        blocks += [self.residual, self.squeeze_excite, self.branches, self.per_position]
        if x.value.size < 20000:
            blocks += [self.transposed, self.enlarge, self.pyramid, self.rejoin, self.rejoin]
        self.maps.append(self.pick(*blocks)(x))
        return self.trimmings(self.maps[-1])

    def build(self):
        size = self.pick((1, 1), (1, 9), (5, 4), (8, 12), (13, 17), (24, 31), (40, 57), (70, 45))
        channels = self.pick(1, 3, 3, 4, 16, 21)
        x = self.input(self.pick(1, 1, 2, 3, 5), channels, *size)
        if self.pick(True, False, False) and not self.channels_last:  # a transposed picture
            picture = np.ascontiguousarray(np.moveaxis(self.feeds[x.var.name], 1, -1))
            self.feeds[x.var.name] = np.moveaxis(picture, -1, 1)
        for _ in range(self.random.integers(1, 7)):
            x = self.block(x)
        results = [x] + [self.pick(*self.maps) for _ in range(self.pick(0, 0, 1, 2))]
        return {result.var: result for result in results}.values()


@pytest.mark.parametrize("seed", range(int(os.environ.get("OAR_TEST_NETWORKS", "100"))))
def test_a_random_network_agrees_with_numpy(seed):
    net = RandomNet(seed)
    net.check(*net.build())
