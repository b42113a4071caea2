"""`pack_model` on PyTorch's own modules, on those of transformers, and on a real model."""

import copy
import doctest
import weakref

import pytest
import torch
import transformers
from sentence_transformers import SentenceTransformer
from torch import nn
from torch.nn.utils import parametrizations, prune

import kernelops.torch as kt
from kernelops.torch import _frozen, _linear, _models

from ..project.test_examples import ROOT
from .test_operators import run_example as run_example
from .test_packed_linear import assert_near, through_torch_save

SMALL = {"vocab_size": 300, "bos_token_id": 1, "eos_token_id": None, "pad_token_id": 0}
LANGUAGE_MODELS = {
    "gpt2": lambda: transformers.GPT2LMHeadModel(
        transformers.GPT2Config(n_embd=64, n_layer=1, n_head=2, **SMALL)
    ),
    "llama": lambda: transformers.LlamaForCausalLM(
        transformers.LlamaConfig(
            hidden_size=64,
            intermediate_size=144,
            num_hidden_layers=1,
            num_attention_heads=2,
            tie_word_embeddings=True,
            **SMALL,
        )
    ),
    # Its feed-forward block reads the dtype of a weight.
    "t5": lambda: transformers.T5ForConditionalGeneration(
        transformers.T5Config(d_model=64, d_ff=80, num_layers=1, decoder_start_token_id=0, **SMALL)
    ),
}
TOKENS = torch.tensor([[5, 17, 200, 9, 31], [8, 8, 120, 77, 2]])


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.fixture
def no_unpacking(monkeypatch):
    monkeypatch.setattr(_frozen, "unpack", None)


def logits_of(model):
    return model(TOKENS, labels=TOKENS, use_cache=False).logits


@pytest.mark.parametrize("name", LANGUAGE_MODELS)
@pytest.mark.usefixtures("no_unpacking")
def test_a_language_model_generates_the_same_text(name):
    model = LANGUAGE_MODELS[name]().eval()
    text, logits = model.generate(TOKENS, max_new_tokens=6), logits_of(model)
    rounded = kt.pack_model(copy.deepcopy(model), "int8")
    assert kt.pack_model(model) is model
    assert kt.skipped_layers(model) == kt.skipped_layers(rounded) == {}
    assert isinstance(model.lm_head, kt.PackedLinear)
    assert not any(x.training for x in model.modules())
    assert torch.equal(model.generate(TOKENS, max_new_tokens=6), text)
    assert_near(logits_of(model), logits, 1e-5)
    assert_near(logits_of(rounded), logits, 3e-2)
    assert logits_of(rounded.bfloat16()).dtype == torch.bfloat16
    assert_near(logits_of(rounded), logits, 5e-2)


def test_each_layer_keeps_its_precision_by_default():
    model = nn.Sequential(nn.Linear(9, 20), nn.Linear(9, 20).half(), nn.Linear(9, 20).bfloat16())
    weights = [layer.weight for layer in model]
    for layer, weight in zip(kt.pack_model(model), weights, strict=True):
        assert layer.stored_dtype == layer.weight.dtype == weight.dtype
        assert torch.equal(layer.weight, weight)


@pytest.mark.parametrize("name", ["gpt2", "t5"])
def test_a_language_model_compiles_and_exports(name):
    model = kt.pack_model(LANGUAGE_MODELS[name]().eval(), "int8")
    options = {"use_cache": False} | ({"decoder_input_ids": TOKENS} if name == "t5" else {})
    program = torch.export.export(model, (TOKENS,), options)
    assert "packed_linear" in str(program.graph)
    assert "unpack_matrix" not in str(program.graph)
    with torch.no_grad():
        for graph in (torch.compile(model, fullgraph=True, backend="aot_eager"), program.module()):
            assert_near(graph(TOKENS, **options).logits, model(TOKENS, **options).logits)


def test_the_gradient_reaches_the_embedding():
    model = LANGUAGE_MODELS["gpt2"]().eval()
    x = torch.randn(2, 5, 64, requires_grad=True)
    before = torch.autograd.grad(model(inputs_embeds=x, labels=TOKENS).loss, x)
    after = torch.autograd.grad(kt.pack_model(model)(inputs_embeds=x, labels=TOKENS).loss, x)
    assert_near(after[0], before[0], 1e-5)


def test_a_tied_output_layer_follows_its_embedding_when_it_is_tied_again():
    model = LANGUAGE_MODELS["llama"]().eval()
    embedding, packed = model.get_input_embeddings().weight, kt.pack_model(copy.deepcopy(model))
    assert torch.equal(packed.get_input_embeddings().weight, embedding)
    for each in (model, packed):
        each.get_input_embeddings().weight.data.mul_(2)
        each.tie_weights()
    assert_near(logits_of(packed), logits_of(model), 1e-5)


def test_bert_can_be_tied_again():
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_attention_heads": 2}
    config = transformers.BertConfig(num_hidden_layers=1, **sizes, **SMALL)
    model = transformers.BertForMaskedLM(config).eval()
    packed = kt.pack_model(copy.deepcopy(model))
    for each in (model, packed):
        each.get_input_embeddings().weight.data.mul_(2)
        each.tie_weights(recompute_mapping=False)
    assert_near(logits_of(packed), logits_of(model), 1e-5)


@pytest.mark.parametrize("name", ["gpt2", "llama"])
def test_a_model_of_transformers_can_be_stored(name, tmp_path):
    model = kt.pack_model(LANGUAGE_MODELS[name]().eval())
    model.save_pretrained(tmp_path / "floats")
    assert_near(logits_of(type(model).from_pretrained(tmp_path / "floats")), logits_of(model), 1e-5)
    rounded, other = (kt.pack_model(LANGUAGE_MODELS[name]().eval(), "int8") for _ in range(2))
    other.load_state_dict(rounded.state_dict())
    for each in (other, copy.deepcopy(rounded), through_torch_save(rounded, weights_only=False)):
        assert torch.equal(logits_of(each), logits_of(rounded))
    rounded.save_pretrained(tmp_path / "int8")
    with pytest.raises(RuntimeError, match="mismatch"):
        type(model).from_pretrained(tmp_path / "int8")


@pytest.mark.parametrize("filter", [None, lambda name, _: name.startswith("layers.1")])
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
@pytest.mark.usefixtures("no_unpacking")
def test_transformer_encoder(filter, mode):
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(32, 2, 48, batch_first=True), 2).eval()
    x, is_padding = torch.randn(2, 5, 32), torch.arange(5) >= torch.tensor([[5], [3]])
    packed = kt.pack_model(copy.deepcopy(model), filter=filter)
    assert isinstance(packed.layers[1].linear2, kt.PackedLinear)
    assert "MultiheadAttention" in kt.skipped_layers(packed)["layers.1.self_attn.out_proj"]
    with mode():
        assert_near(packed(x), model(x), 1e-5)
        padded = (each(x, src_key_padding_mask=is_padding)[~is_padding] for each in (packed, model))
        assert_near(*padded, 1e-5)


def test_transformer_encoder_compiles():
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(32, 2, 48, batch_first=True), 1).eval()
    x, graphs = torch.randn(2, 5, 32), []
    with torch.no_grad():
        expected = model(x)
        options = {"fullgraph": True, "backend": lambda graph, _: graphs.append(graph) or graph}
        assert_near(torch.compile(kt.pack_model(model), **options)(x), expected, 1e-5)
    assert graphs[0].code.count("torch.ops.kernelops.packed_linear") == 2


class Doubled(nn.Linear):
    def forward(self, x):
        return 2 * super().forward(x)


class Square(nn.Linear):
    def __init__(self, size):
        super().__init__(size, size)
        self.size = size


def changed(change):
    change(layer := nn.Linear(4, 4))
    return layer


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: Doubled(4, 4), "its class Doubled has its own forward"),
        (lambda: changed(lambda x: x.register_forward_hook(print)), "it has hooks"),
        (lambda: changed(lambda x: x.register_full_backward_hook(print)), "it has hooks"),
        (lambda: changed(lambda x: prune.random_unstructured(x, "weight", 1)), "it has hooks"),
        (lambda: changed(parametrizations.orthogonal), "its class ParametrizedLinear has"),
        (lambda: changed(lambda x: setattr(x, "forward", abs)), "its forward has been replaced"),
        (lambda: changed(lambda x: x.register_buffer("mask", torch.ones(1))), "it also holds mask"),
        (lambda: changed(lambda x: x.compile()), "its _compiled_call_impl has been replaced"),
        (lambda: nn.LazyLinear(4), "it has hooks"),
        (lambda: nn.Linear(4, 4).double(), "its weight is torch.float64"),
        (lambda: nn.Linear(4, 4, device="meta"), "its weight is on meta"),
        (lambda: nn.Linear(0, 4), "its weight is sparse, empty"),
    ],
)
def test_a_layer_that_cannot_be_replaced_stays(make, reason):
    model = kt.pack_model(nn.Sequential(Square(4), layer := make()))
    assert (type(model[0]), model[0].size, model[1]) == (kt.PackedLinear, 4, layer)
    assert list(kt.skipped_layers(model)) == ["1"]
    assert kt.skipped_layers(model)["1"].startswith(reason)
    with pytest.warns(UserWarning, match="no layer to pack"):
        kt.pack_model(nn.Sequential(layer))


def test_packing_twice_says_that_the_dtype_stays():
    model = kt.pack_model(nn.Sequential(nn.Linear(4, 4)))
    with pytest.warns(UserWarning, match="already packed keep their dtype"):
        kt.pack_model(model, "int8")
    assert model[0].stored_dtype == torch.float32


def test_shared_layers_and_weights_stay_shared():
    first, second, third = nn.Linear(8, 8), nn.Linear(8, 8), nn.Linear(8, 8)
    second.weight = first.weight
    model, x = nn.Sequential(first, second, first, third, third), torch.randn(8)
    expected = model(x)
    kt.pack_model(model, filter=lambda name, _: name != "4")
    assert model[0] is model[2]
    assert model[0]._packed.panels is model[1]._packed.panels
    assert model[1].bias is second.bias
    assert kt.skipped_layers(model) == dict.fromkeys("34", "it has not been chosen")
    assert_near(model(x), expected, 1e-6)
    assert isinstance(kt.pack_model(third), kt.PackedLinear)


def test_an_error_leaves_the_model_as_it_was():
    model = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4))
    model[1].weight.data[2, 3] = torch.nan
    with pytest.raises(ValueError, match=r"^1\.weight holds nan, which int8 cannot stand for"):
        kt.pack_model(model, "int8")
    with pytest.raises(TypeError, match="dtype must be"):
        kt.pack_model(model, torch.qint8)
    with pytest.raises(TypeError, match="filter must be a function"):
        kt.pack_model(model, filter=["0"])
    with pytest.raises(TypeError, match=r"model must be a torch.nn.Module, not OrderedDict"):
        kt.pack_model(model.state_dict())
    assert [type(x) for x in model] == [nn.Linear, nn.Linear]


def test_the_old_weights_are_freed_layer_by_layer(monkeypatch):
    model = nn.Sequential(*(nn.Linear(64, 64) for _ in range(3)))
    weights, alive, pack = [weakref.ref(x.weight) for x in model], [], _linear.pack

    def counting(*arguments):
        alive.append(sum(x() is not None for x in weights))
        return pack(*arguments)

    monkeypatch.setattr(_linear, "pack", counting)
    kt.pack_model(model, "int8")
    assert (alive, [x() for x in weights]) == ([3, 2, 1], [None] * 3)


def test_a_real_sentence_transformer():
    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
    texts = [x for x in (ROOT / "LICENSE").read_text().split("\n\n") if x.strip()]
    expected = model.encode(texts, convert_to_tensor=True)
    floats = sum(x.weight.nbytes for x in model.modules() if isinstance(x, nn.Linear))
    assert_near(kt.pack_model(copy.deepcopy(model)).encode(texts, convert_to_tensor=True), expected)
    rounded = kt.pack_model(model, "int8").encode(texts, convert_to_tensor=True)
    assert torch.cosine_similarity(rounded, expected).min() > 0.999
    assert kt.skipped_layers(model) == {}
    packed = sum(x.nbytes for x in model.modules() if isinstance(x, kt.PackedLinear))
    assert 0.25 * floats < packed < 0.3 * floats


def test_the_examples(run_example):
    for module in (kt, _models):
        failed, tried = doctest.testmod(module)
        assert (failed, tried > 1) == (0, True)
    failed, tried = doctest.testfile(str(ROOT / "docs/models.md"), module_relative=False)
    assert (failed, tried > 3) == (0, True)
    assert "The results agree" in run_example("sentence_search.py")
