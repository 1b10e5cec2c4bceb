"""Only `transforms` is here."""

from oar.paddle.vision import transforms as transforms
