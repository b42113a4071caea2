"""`PackedLinear` against `torch.nn.functional.linear` on the numbers that it holds."""

import copy
import io
import pickle
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional
from torch.nn.utils import prune

import kernelops as ko
import kernelops.torch as kt
from kernelops._cpu import native
from kernelops.torch import _packed

from ..library.support import output_of

STORED = ["float32", "float16", "bfloat16", "int8"]
FLOATS = [torch.float32, torch.float16, torch.bfloat16]
SAMPLES = Path(__file__).with_name("stored")


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.fixture(params=native.available_isas())
def isa(request):
    before = native.isa
    native.select(request.param)
    yield request.param
    native.select(before)


def layer_of(k=200, n=37, dtype="int8", transposed=False):
    weight = torch.randn((k, n) if transposed else (n, k))
    return kt.PackedLinear(weight, torch.randn(n), dtype, transposed=transposed)


def exact(layer, x):
    weight = layer.weight.double()
    bias = None if layer.bias is None else layer.bias.double()
    return functional.linear(x.double(), weight.T if layer.transposed else weight, bias)


def assert_near(result, expected, tolerance=1e-4):
    assert result.shape == expected.shape
    assert (result.double() - expected).norm() <= tolerance * expected.norm()


@pytest.mark.parametrize("dtype", STORED)
@pytest.mark.parametrize(
    "size",
    [(1, 1, 1), (1, 576, 200), (3, 129, 15), (13, 64, 49), (150, 300, 531), (20, 9001, 16)],
    ids=str,
)
def test_a_product_and_its_bias(isa, dtype, size):
    m, k, n = size
    layer, x = layer_of(k, n, dtype), torch.randn(m, k)
    tolerance = 1e-4 if dtype == "int8" else 1e-6
    assert_near(layer(x), exact(layer, x), tolerance)
    for half in (torch.float16, torch.bfloat16):
        result = layer(x.to(half))
        assert result.dtype == half
        assert torch.equal(result, layer(x.to(half).float()).to(half))
    layer.bias = None
    assert_near(layer(x), exact(layer, x), tolerance)


@pytest.mark.parametrize("dtype", STORED)
@pytest.mark.parametrize("transposed", [False, True])
def test_the_weights_are_those_of_pack_matrix(isa, dtype, transposed):
    weight = torch.randn(300, 75)
    layer = kt.PackedLinear(weight, dtype=dtype, transposed=transposed)
    matrix = ko.pack_matrix(weight, transpose=not transposed, dtype=dtype).unpack().astype("f")
    assert (layer.weight if transposed else layer.weight.T).tolist() == matrix.tolist()
    assert layer.stored_dtype == getattr(torch, dtype)
    assert (layer.in_features, layer.out_features) == matrix.shape


@pytest.mark.parametrize("step", [1, 2])
def test_the_padding_of_the_panels_is_zeros(isa, step):
    """An exported graph saves it. The kernel that packs reads only the first of these layouts."""
    ko.add(np.full(270_000, 7, "f"), 0)  # Its memory is kept, for the panels to take.
    weight = torch.ones(500 * step, 512 * step)[::step, ::step]
    assert kt.PackedLinear(weight)._packed.panels.count_nonzero() == weight.numel()


@pytest.mark.parametrize("stored", STORED)
@pytest.mark.parametrize("dtype", FLOATS)
def test_ordinary_calls_need_no_conversion_in_python(monkeypatch, stored, dtype):
    layer, x = layer_of(dtype=stored).to(dtype), torch.randn(2, 3, 200, dtype=dtype)
    expected = exact(layer, x)
    monkeypatch.setattr(_packed, "matmul", None)
    assert_near(layer(x.requires_grad_()), expected, 1e-2)
    monkeypatch.setattr(_packed, "_operator", None)
    with torch.inference_mode():
        assert_near(layer(x), expected, 1e-2)


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_a_bias_at_an_odd_address_stays_on_the_fast_path(monkeypatch, dtype):
    layer, x = layer_of(dtype=dtype), torch.randn(3, 200)
    expected, memory = layer(x), bytearray(b"." + layer.bias.numpy().tobytes())
    layer.bias.data = torch.frombuffer(memory, dtype=torch.float32, offset=1)
    monkeypatch.setattr(_packed, "_operator", None)
    assert torch.equal(layer(x), expected)


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_many_rows_of_half_precision(dtype):
    layer, x = layer_of(64, 5000, dtype), torch.randn(700, 64, dtype=torch.bfloat16)
    assert torch.equal(layer(x), layer(x.float()).bfloat16())


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_any_input(isa, dtype):
    layer, x = layer_of(dtype=dtype), torch.randn(4, 6, 200)
    inputs = [x[0, 0], x[1:], x[:, -1:], x.transpose(0, 1), x[:0], x[:1].expand(3, 6, 200)]
    inputs += [x.double(), x.view(*[1] * 20, 24, 200), torch.complex(x, x).conj().imag]
    for input in [*inputs, nn.Parameter(x), x * 1e-36]:
        before, result = input.clone(), layer(input)
        assert (result.dtype, result.is_contiguous()) == (input.dtype, True)
        assert_near(result, exact(layer, input))
        assert torch.equal(input, before)
    x.resize_(10_000)  # A view by NumPy would have forbidden this.
    for layout in (torch.strided, torch.jagged):
        parts = [torch.randn(2, 200), torch.randn(5, 200)]
        nested = layer(torch.nested.nested_tensor(parts, layout=layout))
        for result, part in zip(nested.unbind(), parts, strict=True):
            assert_near(result, exact(layer, part))


def test_special_activations_and_offsets(isa):
    layer, x = layer_of(), torch.randn(5, 200)
    x[1] += 1000
    result = layer(x)
    assert_near(result[1], exact(layer, x[1]), 1e-5)
    assert_near(result[2:], exact(layer, x[2:]))
    assert isa == "numpy" or torch.equal(result[2:], layer(x[2:]))
    x[2, 7], x[3, 7] = torch.nan, torch.inf
    assert layer(x).isfinite().all(1).tolist() == [True, True, False, False, True]


def test_it_runs_on_pytorchs_threads_with_the_same_bits():
    program = """
        import os, torch, kernelops as ko, kernelops.torch as kt
        torch.set_num_threads(2), ko.set_num_threads(2)
        weight, x = torch.randn(900, 3000) + 1, torch.randn(70, 3000)
        threads = len(os.listdir("/proc/self/task"))
        layers = [kt.PackedLinear(weight, torch.randn(900), y) for y in ("int8", "float32")]
        both = [layer(x) for layer in layers]
        torch.set_num_threads(1)
        print(*(torch.equal(y, layer(x)) for y, layer in zip(both, layers)))
        print(len(os.listdir("/proc/self/task")) <= threads)
    """
    assert output_of(program).split() == ["True"] * 3


def test_a_result_gives_its_memory_back_when_its_last_view_goes():
    layer = layer_of(16, 1024, "float32")
    ko.release_memory()
    row = layer(torch.ones(256, 16))[3]
    assert_near(row, exact(layer, torch.ones(16)))
    assert ko.release_memory() < 1 << 20
    del row
    assert ko.release_memory() == 1 << 20


def test_a_pruned_bias_is_no_parameter_and_still_counts():
    layer, x = layer_of(), torch.randn(3, 200)
    prune.l1_unstructured(layer, "bias", 20)
    assert_near(layer(x), exact(layer, x))


def test_autocast():
    layer, x = layer_of(), torch.randn(3, 200)
    with torch.autocast("cpu", torch.bfloat16):
        result = layer(x)
    assert result.dtype == torch.bfloat16
    assert torch.equal(result, layer(x.bfloat16()))


@pytest.mark.parametrize("dtype", STORED)
def test_gradients(dtype):
    with torch.inference_mode():
        layer = kt.PackedLinear(torch.randn(5, 7), dtype=dtype)
    x = torch.randn(2, 3, 7, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(layer, x)
    assert torch.autograd.gradgradcheck(lambda x: layer(x) ** 2, x)
    layer.bias = nn.Parameter(torch.randn(5))
    for precision in FLOATS:
        x, grad = torch.randn(4, 7, dtype=precision, requires_grad=True), torch.randn(4, 5)
        found = torch.autograd.grad(layer(x), [x, layer.bias], grad.to(precision))
        assert [y.dtype for y in found] == [precision, torch.float32]
        assert_near(found[0], grad @ layer.weight, 1e-6 if precision == torch.float32 else 1e-2)
        assert_near(found[1], grad.sum(0), 1e-2)
    assert layer(torch.randn(7)).requires_grad
    assert list(layer.parameters()) == [layer.bias]


def test_transforms_work_or_raise():
    layer, x = layer_of(), torch.randn(3, 2, 200)
    assert torch.func.functional_call(layer, {"bias": torch.ones(37)}, 0 * x).eq(1).all()
    assert torch.equal(torch.vmap(layer)(x), layer(x))
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="input has a tangent"):
        layer(forward_ad.make_dual(x, x))
    with pytest.raises(NotImplementedError, match="input has a tangent"):
        torch.func.jvp(layer, (x,), (x,))


@pytest.mark.parametrize("dtype", ["int8", "bfloat16"])
def test_the_operators_keep_pytorchs_rules(dtype):
    packed, operators = layer_of(dtype=dtype)._packed, torch.ops.kernelops
    x, bias = torch.randn(2, 3, 200, requires_grad=True), torch.randn(37, requires_grad=True)
    checks = [(operators.packed_linear, (x, *packed, bias)), (operators.unpack_matrix, (*packed,))]
    for operator, arguments in checks:
        assert set(torch.library.opcheck(operator, arguments).values()) == {"SUCCESS"}


def exported(model, x):
    program = torch.export.export(model, (x,), dynamic_shapes=({0: torch.export.Dim.DYNAMIC},))
    torch.export.save(program, file := io.BytesIO())
    return torch.export.load(io.BytesIO(file.getvalue())).module()


TRACERS = {
    "compile": lambda model, x: torch.compile(model, fullgraph=True, dynamic=True),
    "export": exported,
    "strict": lambda model, x: torch.export.export(
        model, (x,), dynamic_shapes=({0: torch.export.Dim.DYNAMIC},), strict=True
    ).module(),
    "make_fx": lambda model, x: make_fx(model)(x),
    "fx": lambda model, x: torch.fx.symbolic_trace(model),
    "jit": lambda model, x: torch.jit.trace(model, x),
}


@pytest.mark.parametrize("tracer", TRACERS)
def test_a_graph_holds_the_operator(tracer):
    model = nn.Sequential(layer_of(), layer_of(37, 20, "float16"))
    graph, x = TRACERS[tracer](model, torch.randn(3, 200)), torch.randn(5, 200, requires_grad=True)
    assert torch.equal(graph(x), model(x))
    assert_near(*(torch.autograd.grad(call(x).sum(), x)[0] for call in (graph, model)), 1e-6)


class Reader(nn.Module):
    """It uses its layer's weight in each way that real models do."""

    def __init__(self):
        super().__init__()
        self.layer = layer_of()

    def forward(self, x):
        weight = self.layer.weight
        x = x.to(weight.dtype)
        return functional.linear(x, weight, bias=self.layer.bias) + x @ weight.T + weight[:, 0]


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
@pytest.mark.parametrize("tracer", [None, "compile", "export"])
def test_a_parent_may_read_the_weight(mode, tracer):
    model, x = Reader(), torch.randn(3, 200)
    weight = model.layer.weight.clone()
    if tracer == "compile":
        call = torch.compile(model, fullgraph=True, backend="aot_eager")
    else:
        call = exported(model, x) if tracer else model
    with mode():
        assert_near(call(x), 2 * x @ weight.T + model.layer.bias + weight[:, 0])


def test_the_weight_reads_as_a_tensor():
    numbers = torch.randn(20, 30)
    weight = kt.PackedLinear(numbers).weight
    assert (weight.shape, weight.dtype, weight.is_cpu) == (numbers.shape, numbers.dtype, True)
    copies = [weight.clone(), weight.detach(), weight.data, weight.T.T, copy.deepcopy(weight)]
    copies += [torch.cat(weight.chunk(2)), torch.zeros(20, 30).copy_(weight), torch.tensor(weight)]
    copies += [torch.from_numpy(weight.numpy()), pickle.loads(pickle.dumps(weight))]
    assert [torch.equal(x, numbers) for x in copies] == [True] * len(copies)
    assert (weight[3, 4].item(), f"{weight[3, 4]:.2f}") == (numbers[3, 4], f"{numbers[3, 4]:.2f}")
    assert repr(numbers) in repr(weight)


@pytest.mark.parametrize(
    "write",
    [
        lambda w: w.mul_(2),
        lambda w: w.data.zero_(),
        lambda w: w[0].zero_(),
        lambda w: w.T.chunk(2)[1].add_(1),
        lambda w: w.__setitem__(0, 1.0),
        lambda w: w.__setitem__(w > 0, 1.0),
        lambda w: nn.init.normal_(w),
        lambda w: torch.mul(w, 2, out=w),
        lambda w: setattr(w, "data", torch.ones(37, 200)),
        lambda w: w.apply_(abs),
        lambda w: w[0].map_(torch.ones(200), max),
        lambda w: w.share_memory_(),
        lambda w: w.requires_grad_(),
        lambda w: setattr(w, "requires_grad", True),
    ],
)
def test_no_write_to_the_weight_is_lost_silently(write):
    with pytest.raises(RuntimeError, match="weight of a PackedLinear is frozen"):
        write(layer_of().weight)


def test_an_array_of_the_weight_is_read_only_unless_it_is_a_copy():
    weight = layer_of().weight.requires_grad_(False)
    for array in (weight.numpy(), weight[0].numpy(), np.asarray(weight)):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    assert np.array(weight).flags.writeable
    assert np.asarray(weight, np.float64).flags.writeable


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_a_view_of_the_weight_has_memory_that_others_can_take(mode):
    weight = layer_of().weight
    with mode():
        for view in (weight.data, weight.detach(), weight.T.T, weight[2:]):
            other, expected = nn.Linear(200, 37).weight, view.clone()
            other.data = view
            assert torch.equal(other, expected)
            stored = safetensors.torch.load(safetensors.torch.save({"weight": view}))
            assert torch.equal(stored["weight"], expected)


def test_an_assigned_weight_is_packed():
    layer, weight, x = layer_of(), nn.Parameter(torch.randn(37, 50)), torch.randn(50)
    layer.weight = weight
    assert torch.equal(layer(x), kt.PackedLinear(weight, layer.bias, "int8")(x))
    layer.weight = torch.randn(9, 50)
    with pytest.raises(ValueError, match=r"bias must have the shape \(9,\), not \(37,\)"):
        layer(x)


def test_to_converts_the_bias_and_refuses_another_device():
    layer, x = layer_of(dtype="float32"), torch.randn(3, 200)
    layer.to(torch.bfloat16).cpu().share_memory()
    assert (layer.weight.dtype, layer.bias.dtype) == (torch.bfloat16, torch.bfloat16)
    assert layer.stored_dtype == torch.float32
    result = layer(x)
    with pytest.raises(TypeError, match=r"cannot become torch.bfloat16 on meta"):
        layer.to("meta")
    assert torch.equal(layer.double()(x), result)
    assert_near(result, exact(layer, x), 1e-6)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: layer_of()(torch.ones(3, 7)), ValueError, r"axis of 200, but .* \(3, 7\)"),
        (lambda: layer_of()(torch.tensor(1.0)), ValueError, "input must have at least one axis"),
        (lambda: layer_of()(torch.ones(200).long()), TypeError, "input must hold floats"),
        (lambda: layer_of()([1.0]), TypeError, "input must be a tensor"),
        (lambda: layer_of()(torch.ones(2, 200).to_sparse()), TypeError, "input must be a dense"),
        (lambda: layer_of()(torch.ones(200, device="meta")), TypeError, "input is on meta"),
        (lambda: layer_of(dtype="int4"), TypeError, "dtype must be int8"),
        (lambda: layer_of(k=0), ValueError, "weight must be a matrix that is not empty"),
        (lambda: kt.PackedLinear(torch.ones(2, 2).double()), TypeError, "not torch.float64"),
        (lambda: kt.PackedLinear(torch.ones(2, 2), torch.ones(3)), ValueError, "bias must have"),
        (lambda: kt.PackedLinear(torch.ones(1, 1) / 0, None, "int8"), ValueError, "holds inf"),
        (lambda: kt.PackedLinear(torch.ones(1, 1) * 1e35, None, "int8"), OverflowError, "1e"),
        (
            lambda: kt.PackedLinear(torch.tensor([[torch.nan, -1e5]]), None, "float16"),
            OverflowError,
            "weight holds a magnitude of 1e.05, too large for torch.float16",
        ),
    ],
)
def test_bad_arguments(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_the_operator_checks_the_size_of_its_panels():
    for dtype in ("int8", "float32"):
        packed, x = layer_of(dtype=dtype)._packed, torch.ones(400)
        assert _packed._try_native(x[:200], packed, None) is not None
        assert _packed._try_native(x[:200], packed._replace(outputs=64), None) is None
        assert _packed._try_native(x, packed._replace(inputs=400), None) is None


def through_torch_save(value, **options):
    torch.save(value, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), **options)


@pytest.mark.parametrize("dtype", STORED)
@pytest.mark.parametrize("transposed", [False, True])
def test_it_can_be_stored_and_opened_on_any_isa(isa, dtype, transposed):
    layer, x = layer_of(dtype=dtype, transposed=transposed).eval(), torch.randn(3, 200)
    state, file = layer.state_dict(), pickle.dumps(layer)
    copies = [copy.deepcopy(layer), through_torch_save(layer, weights_only=False)]
    for stored in (
        through_torch_save(state),
        safetensors.torch.load(safetensors.torch.save(state)),
    ):
        copies.append(layer_of(dtype=dtype, transposed=transposed).eval())
        copies[-1].load_state_dict(stored)
    for other in copies:
        assert torch.equal(other(x), layer(x))
        assert (other.stored_dtype, other.training) == (layer.stored_dtype, False)
    native.select(native.available_isas()[0])
    assert torch.equal(pickle.loads(file).weight, layer.weight)


def test_the_state_is_plain_and_passes_between_kinds_of_layer():
    plain = nn.Linear(200, 37)
    packed, rounded = layer_of(dtype="float32"), layer_of()
    for layer in (packed, rounded):
        layer.load_state_dict(plain.state_dict())
    assert torch.equal(packed.state_dict()["weight"], plain.weight)
    state = rounded.state_dict()
    assert list(state) == ["weight", "weight_scales", "bias"]
    scales = state["weight_scales"].repeat_interleave(128, dim=1)[:, :200]
    assert torch.equal(state["weight"][0] * scales, rounded.weight)
    assert_near(rounded.weight, plain.weight, 1e-2)
    packed.load_state_dict(state)
    assert torch.equal(packed.weight, rounded.weight)
    with pytest.raises(RuntimeError, match="size mismatch for weight"):
        plain.load_state_dict(state, strict=False)


@pytest.mark.parametrize(
    ("key", "damage", "words"),
    [
        ("weight", None, 'Missing key.*"weight"'),
        ("weight", lambda x: x[:, :5], "size mismatch for weight"),
        ("weight", lambda x: x.float(), "must be int8"),
        ("weight_scales", None, "weight_scales is missing"),
        ("weight_scales", lambda x: x[:, :1], "one scale for each 128 inputs"),
        ("weight_scales", lambda x: x * torch.nan, "must hold float32, from 0"),
        ("weight_scales", torch.neg, "must hold float32, from 0"),
        ("weight_scales", lambda x: x.half(), "must hold float32, from 0"),
    ],
)
def test_a_damaged_state_is_refused(key, damage, words):
    layer, state = layer_of(), layer_of().state_dict()
    before, value = layer.weight.clone(), state.pop(key)
    with pytest.raises(RuntimeError, match=words):
        layer.load_state_dict(state | ({key: damage(value)} if damage else {}))
    assert torch.equal(layer.weight, before)


def sample():
    """The files in stored/ hold this model. Its weights are exact in int8 and in bfloat16."""
    weight = torch.arange(3.0 * 130).view(3, 130) % 17 - 8
    weight[:, 0], weight[:, 128] = 127, 254
    weight[:, 129] *= 2
    first = kt.PackedLinear(weight, torch.arange(3.0), "int8")
    return nn.Sequential(first, kt.PackedLinear(weight[:, :2], dtype="bfloat16", transposed=True))


def test_the_stored_samples_still_open():
    expected, x = sample(), torch.randn(130)
    loaded = nn.Sequential(layer_of(130, 3), layer_of(3, 2, "bfloat16", transposed=True))
    loaded[1].bias = None
    safetensors.torch.load_model(loaded, SAMPLES / "state.safetensors")
    for model in (loaded, torch.load(SAMPLES / "model.pt", weights_only=False)):
        assert model[0].weight[1, :3].tolist() == [127, 4, 5]
        assert torch.equal(model(x), expected(x))
