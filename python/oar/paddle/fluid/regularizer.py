"""Regularisers bear only on training. They exist so that a network's definition runs as it is."""


class WeightDecayRegularizer:
    def __init__(self, regularization_coeff: float = 0.0) -> None:
        self._regularization_coeff = regularization_coeff


class L1DecayRegularizer(WeightDecayRegularizer):
    pass


class L2DecayRegularizer(WeightDecayRegularizer):
    pass


L1Decay = L1DecayRegularizer
L2Decay = L2DecayRegularizer
