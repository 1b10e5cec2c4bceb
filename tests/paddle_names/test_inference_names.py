"""paddle.inference and the 1.x predictor."""

import numpy as np
import pytest

import oar
from oar import paddle
from oar.paddle import _legacy_inference as core
from oar.paddle import inference
from support.models import one_op
from support.networks import arithmetic, detector

LARGE = np.arange(200 * 300, dtype=np.float32).reshape(200, 300)


@pytest.fixture
def config(tmp_path):
    return inference.Config(str(arithmetic().save(tmp_path).parent))


@pytest.fixture
def predictor(config):
    return inference.create_predictor(config)


def run(predictor, a, b):
    for name, array in zip(predictor.get_input_names(), (a, b), strict=True):
        predictor.get_input_handle(name).copy_from_cpu(array)
    predictor.run()


def test_every_way_to_name_a_model(tmp_path):
    folder = tmp_path / "文字 检测"
    folder.mkdir()
    network = detector()
    path = network.save(folder)
    params = path.with_suffix(".pdiparams")
    by_setters, in_memory = inference.Config(), inference.Config()
    by_setters.set_prog_file(str(path))
    by_setters.set_params_file(str(params))
    program, weights = path.read_bytes(), params.read_bytes()
    in_memory.set_model_buffer(program + b"junk", len(program), weights, len(weights))
    given = [(str(folder),), (str(folder), "model"), (str(path), str(params)), (by_setters,)]
    for config in [in_memory, *(inference.Config(*args) for args in given)]:
        (result,) = inference.create_predictor(config).run([paddle.to_tensor(network.feeds["v2"])])
        assert isinstance(result, paddle.Tensor)
        np.testing.assert_array_equal(result.numpy(), network.run()[0])


def test_handles_last_across_runs_of_other_shapes(predictor):
    assert predictor.get_output_names() == ["v6", "v5"]
    doubled = predictor.get_output_handle("v5")
    for a in (LARGE[:2, :3], LARGE.T, LARGE[:0]):
        run(predictor, a, -a)
        predictor.try_shrink_memory()
        assert (doubled.shape(), doubled.type()) == (list(a.shape), inference.DataType.FLOAT32)
        np.testing.assert_array_equal(doubled.copy_to_cpu(), 4 * a)


def test_copy_from_cpu_copies_and_share_external_data_does_not(predictor):
    copied, shared = LARGE.copy(), np.zeros_like(LARGE)
    predictor.get_input_handle("v2").copy_from_cpu(copied)
    predictor.get_input_handle("v3").share_external_data(shared)
    copied[...], shared[...] = 0, 1
    predictor.run()
    shared[...] = 2
    for _ in range(2):
        np.testing.assert_array_equal(predictor.get_output_handle("v6").copy_to_cpu(), 1 - LARGE)


def test_a_large_output_is_not_copied_and_can_still_be_read_again(predictor):
    run(predictor, LARGE, -LARGE)
    doubled = predictor.get_output_handle("v5")
    first = doubled.copy_to_cpu()
    assert type(first.base).__name__ == "TensorMemory"
    first[...] = 0
    predictor.get_input_handle("v2").copy_from_cpu(first)
    for _ in range(2):
        again = doubled.copy_to_cpu()
        np.testing.assert_array_equal(again, 4 * LARGE)
        again[...] = 0


def test_an_intermediate_has_a_handle(predictor):
    run(predictor, LARGE, -LARGE)
    np.testing.assert_array_equal(predictor.get_output_handle("v4").copy_to_cpu(), 2 * LARGE)
    assert predictor.get_output_names() == ["v6", "v5"]


def test_clones_have_their_own_tensors(config):
    pool = inference.PredictorPool(config, 2)
    for index in (0, 1):
        run(pool.retrieve(index), LARGE + index, LARGE)
    for index in (0, 1):
        assert (pool.retrieve(index).get_output_handle("v6").copy_to_cpu() == -index).all()
    with pytest.raises(IndexError):
        pool.retrieve(2)


def test_lod_passes_through_handles(tmp_path):
    rows = oar.Tensor(LARGE[:3], lod=[[0, 3]])
    predictor = inference.Predictor(inference.Config(one_op("scale", X=rows).save(tmp_path)))
    handle = predictor.get_input_handle("v2")
    handle.set_lod([[0, 1, 3]])
    handle.copy_from_cpu(LARGE[:3])
    predictor.run()
    assert predictor.get_output_handle("v3").lod() == [[0, 1, 3]]


def test_mistakes_are_errors_and_leave_no_stale_output(predictor):
    output = predictor.get_output_handle("v5")
    with pytest.raises(RuntimeError, match="'v2' is not set"):
        predictor.run()
    with pytest.raises(RuntimeError, match="no input 'image'"):
        predictor.get_input_handle("image")
    with pytest.raises(TypeError, match="NumPy array"):
        predictor.get_input_handle("v2").copy_from_cpu([[1.0]])
    with pytest.raises(RuntimeError, match="cannot be written"):
        output.copy_from_cpu(LARGE)
    run(predictor, LARGE, LARGE)
    with pytest.raises(ValueError, match="elementwise_sub"):
        run(predictor, LARGE, LARGE.T)
    with pytest.raises(RuntimeError, match="no value"):
        output.copy_to_cpu()


def test_tuning_is_accepted_and_what_cannot_be_done_is_refused(config):
    assert config.cpu_math_library_num_threads() == 0
    config.enable_mkldnn()
    config.switch_ir_optim(False)
    config.pass_builder().delete_pass("fc_fuse_pass")
    config.enable_low_precision_io(False)
    config.set_cpu_math_library_num_threads(10)
    assert (config.mkldnn_enabled(), config.ir_optim()) == (True, False)
    inference.create_predictor(config)
    for request in (config.enable_tensorrt_engine, config.enable_low_precision_io):
        with pytest.raises(NotImplementedError, match="Oar does not"):
            request()
    config.enable_use_gpu(100, 999)
    with pytest.raises(oar.Error):
        inference.create_predictor(config)


def test_the_old_predictor_feeds_by_column_or_by_name(config):
    a = core.PaddleTensor(np.arange(6, dtype=np.float32), name="v3")
    a.shape, a.lod = [3, 2], [[0, 1, 3]]
    b = core.PaddleTensor(np.ones((3, 2), np.float32), name="v2")
    negated, doubled = core.create_paddle_predictor(config).run([a, b])
    assert (doubled.name, doubled.shape, doubled.lod) == ("v5", [3, 2], [[0, 1, 3]])
    assert doubled.data.float_data() == [-2, 0, 2, 4, 6, 8]
    config.switch_specify_input_names(True)
    by_name = core.create_paddle_predictor(config)
    np.testing.assert_array_equal(by_name.run([a, b])[0].as_ndarray(), -negated.as_ndarray())
    a.shape = [4, 2]
    with pytest.raises(ValueError, match="too few"):
        by_name.run([a, b])


@pytest.mark.parametrize(
    ("given", "held"),
    [("?", "INT32"), ("u1", "INT32"), ("u4", "INT64"), (">i8", "INT64"), ("f2", "FLOAT32")],
)
def test_a_paddle_tensor_widens_its_elements(given, held):
    array = np.array([[0, 1, 1], [0, 0, 1]], given).T
    tensor = core.PaddleTensor(array)
    assert tensor.dtype == core.PaddleDType[held]
    assert tensor.data.tolist(held.lower()) == array.ravel().tolist()


@pytest.mark.parametrize("dtype", ["f8", "u8"])
def test_a_paddle_tensor_never_narrows(dtype):
    with pytest.raises(TypeError):
        core.PaddleTensor(np.ones(2, dtype))


def test_buffers_are_untyped_and_never_shrink():
    buffer = core.PaddleBuf([1.0, 2.0])
    assert buffer.int32_data() == [0x3F800000, 0x40000000]
    buffer.reset(np.array([7], np.int32))
    buffer.resize(1)
    assert (buffer.length(), buffer.int32_data()) == (8, [7, 0x40000000])
    buffer.resize(12)
    assert buffer.int64_data() == [0]
    assert core.PaddleBuf(0).empty()
    with pytest.raises(NotImplementedError):
        buffer.tolist("float64")


def test_a_borrowed_buffer_follows_its_array_and_cannot_grow():
    array = np.zeros(2, np.int64)
    borrowed, copied = core.PaddleTensor(array, copy=False), core.PaddleTensor(array)
    array[0] = 5
    assert (borrowed.data.int64_data(), copied.data.int64_data()) == ([5, 0], [0, 0])
    with pytest.raises(RuntimeError, match="borrowed"):
        borrowed.data.resize(100)
