"""This process's place among those that Paddle's launcher started."""

import os


def get_rank() -> int:
    return int(os.environ.get("PADDLE_TRAINER_ID", 0))


def get_world_size() -> int:
    return int(os.environ.get("PADDLE_TRAINERS_NUM", 1))
