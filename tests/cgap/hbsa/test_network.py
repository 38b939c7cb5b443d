import pytest
import torch

from cgap.errors import CgapError
from cgap.hbsa.blocks import Fusion
from cgap.hbsa.network import build_network
from cgap.hbsa.settings import Architecture
from cgap.hbsa.ssm import DirectionalSSM


@pytest.mark.parametrize(
    ("variant", "parts"),
    [
        ("full", {"attention", "ssm"}),
        ("SC", {"attention"}),
        ("BiSSM", {"ssm"}),
        ("none", set()),
        ("vim", {"ssm"}),
    ],
)
def test_a_variant_has_its_branches_and_every_weight_gets_a_gradient(variant, parts):
    torch.manual_seed(0)
    network = build_network(Architecture(variant, depth=2, width=12, state_size=4), 5)
    logits = network(torch.randn(3, 3, 48, 32))
    logits.square().sum().backward()
    assert logits.shape == (3, 5)
    words = {word for name in network.state_dict() for word in name.split(".")}
    assert words & {"attention", "ssm"} == parts
    assert [name for name, weight in network.named_parameters() if not weight.grad.any()] == []


def test_fusion_adds_its_branches_and_keeps_channels_last():
    torch.manual_seed(0)
    fusion = Fusion(16, Architecture())
    features = torch.randn(2, 16, 5, 7).contiguous(memory_format=torch.channels_last)
    fused = fusion(features)
    assert torch.equal(
        fused, fusion.branches["attention"](features) + fusion.branches["ssm"](features)
    )
    assert fused.is_contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize("reverse", [False, True])
def test_a_direction_carries_a_change_far_and_one_way_only(reverse):
    torch.manual_seed(0)
    ssm = DirectionalSSM(16, 4, reverse=reverse)
    tokens = torch.randn(1, 21, 16)
    changed = tokens.clone()
    changed[0, 10] += 3
    reached = (ssm(changed) != ssm(tokens)).any(2)[0].nonzero().flatten().tolist()
    assert reached == list(range(11) if reverse else range(10, 21))


def test_the_seed_alone_fixes_the_weights():
    before = torch.get_rng_state()
    first, again, other = (
        build_network(Architecture(width=4), 2, seed=seed).classifier.weight for seed in (1, 1, 2)
    )
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    assert torch.equal(before, torch.get_rng_state())


def test_one_class_is_refused():
    with pytest.raises(CgapError, match="at least 2 cameras"):
        build_network(Architecture(), 1)
