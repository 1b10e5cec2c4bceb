import pytest

from oar.paddle import fluid


@pytest.fixture(autouse=True)
def _fresh_programs_names_and_scope():
    with (
        fluid.program_guard(fluid.Program(), fluid.Program()),
        fluid.unique_name.guard(),
        fluid.scope_guard(fluid.Scope()),
    ):
        yield


@pytest.fixture
def exe():
    return fluid.Executor(fluid.CPUPlace())
