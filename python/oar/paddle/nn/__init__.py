"""Oar has no dynamic graphs. Inference programs import this package for their training code."""

from oar.paddle.nn import functional as functional
