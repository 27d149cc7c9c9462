"""Each method's losses, written out again from the papers' equations."""

import math

import pytest
import torch
from helpers import batch_for, make_learner
from torch.distributions import Normal, kl_divergence
from torch.nn.functional import (
    avg_pool2d,
    cosine_similarity,
    cross_entropy,
    layer_norm,
    normalize,
    softplus,
)

from ponoms.methods.patch_nce import PatchNCE
from ponoms.methods.styled import sameness
from ponoms.methods.tint import tint_energy
from ponoms.networks.dino import REPOSITORY, Dino


class Watching:
    """Step tools that update nothing, and keep each loss that they are given."""

    mask = None

    def __init__(self):
        self.losses = {}

    def update(self, group, loss):
        self.losses.setdefault(group, []).append(loss)

    def each(self, network, *inputs):
        return [network(x) for x in inputs]

    def both(self, first, second):
        return first(), second()


def watch(name, progress=0.0, **settings):
    learner, tools = make_learner(name, **settings), Watching()
    batch = batch_for(learner)[:2]
    learner.method.begin_step(round(100 * progress), 100)
    torch.manual_seed(0)
    for module in learner.method.adversaries.modules():  # scores far enough from 0 to tell apart
        if isinstance(module, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(module.weight)
    terms = learner.method.step(*batch, tools)
    return learner.method, batch, terms, tools.losses


def l1(first, second):
    return (first - second).abs().mean()


def squares(scores, target):
    return sum(((scale - target) ** 2).mean() for scale in scores)


def logistic(scores, target):
    return sum((target * softplus(-x) + (1 - target) * softplus(x)).mean() for x in scores)


def same(ours, expected):
    torch.testing.assert_close(ours, expected, rtol=1e-4, atol=1e-5)


@pytest.fixture
def noise(monkeypatch):
    """Every normal draw gives this one value."""
    monkeypatch.setattr(torch, "randn", lambda shape, device: torch.full(shape, 0.7))
    monkeypatch.setattr(torch, "randn_like", lambda x: torch.full_like(x, 0.7))
    return torch.full((1, 8), 0.7)


def test_pix2pix():
    method, (a, b), _, losses = watch("pix2pix")
    fake, judge = method.generators.a_to_b(a), method.adversaries.b.discriminator
    on_fake, on_real = judge(torch.cat([a, fake], 1)), judge(torch.cat([a, b], 1))
    assert list(losses) == ["discriminators", "generators"]
    same(losses["generators"], [logistic(on_fake, 1) + 100 * l1(fake, b)])
    same(losses["discriminators"], [(logistic(on_real, 1) + logistic(on_fake, 0)) / 2])


def test_the_tint_term_is_the_energy_score_and_is_least_for_the_targets_spread():
    method, (a, b), terms, losses = watch("pix2pix", batch_size=2, loss_weights={"tint": 7})
    fake, real = (
        x.mean((2, 3)) - x.mean((1, 2, 3))[:, None] for x in (method.generators.a_to_b(a), b)
    )
    same(terms["tint"], (fake - real).norm(dim=1).mean() - (fake[0] - fake[1]).norm() / 2)
    same(losses["generators"], [terms["gan"] + 100 * terms["l1"] + 7 * terms["tint"]])
    unrelated, targets = torch.randn(2, 20_000, 3, 1, 1, generator=torch.Generator().manual_seed(0))
    assert min((0, 0.7, 1, 1.4), key=lambda spread: tint_energy(spread * unrelated, targets)) == 1


def test_the_critic_and_the_perceptual_loss(hub):
    hub(REPOSITORY)
    method, (a, b), terms, losses = watch(
        "pix2pix", recipe="fast", diff_augment=False, dino_size=28
    )
    fake, real = method.frozen.dino(method.generators.a_to_b(a)), method.frozen.dino(b)
    head = torch.nn.Sequential(*method.adversaries.b.critic)
    on_fake, on_real = [head(fake[:, 4])], [head(real[:, 4])]
    cosine = (fake * real).sum(-1) / (fake.norm(dim=-1) * real.norm(dim=-1))
    extra = 0.5 * logistic(on_fake, 1) + 10 * (1 - cosine[:, :4]).mean()
    same(losses["generators"], [terms["gan"] + 20 * terms["l1"] + extra])
    same(terms["critic_head"], logistic(on_real, 0.8) + logistic(on_fake, 0))


def test_the_quick_critic_reads_blocks_4_6_and_9(hub):
    hub(REPOSITORY)
    settings = {"recipe": "quick", "encoder": "scratch", "diff_augment": False, "dino_size": 28}
    method, (a, _), terms, _ = watch("cut", **settings)
    whole, seen = Dino(28), []
    for block in whole.vit.blocks:
        block.register_forward_hook(lambda _, __, tokens: seen.append(layer_norm(tokens, [384])))
    whole(method.generators.a_to_b(a))
    heads = zip(method.adversaries.b.critic.heads, (4, 6, 9), strict=True)
    same(terms["critic"], logistic([head(seen[block - 1]) for head, block in heads], 1) / 3)


def test_cyclegan():
    method, (a, b), _, losses = watch("cyclegan")
    g, f = method.generators.a_to_b, method.generators.b_to_a
    d_a, d_b = method.adversaries.a.discriminator, method.adversaries.b.discriminator
    adversarial = squares(d_b(g(a)), 1) + squares(d_a(f(b)), 1)
    cycle, identity = l1(f(g(a)), a) + l1(g(f(b)), b), l1(g(b), b) + l1(f(a), a)
    same(losses["generators"], [adversarial + 10 * cycle + 5 * identity])
    judged = squares(d_a(a) + d_b(b), 1) + squares(d_a(f(b)) + d_b(g(a)), 0)
    same(losses["discriminators"], [judged / 2])


def test_cut():
    # At 16 px no map has more than 256 positions, so all are drawn.
    method, (a, b), _, losses = watch("cut", size=16, blocks=6, batch_size=2)
    g, judge = method.generators.a_to_b, method.adversaries.b.discriminator

    def taps(x):
        first = g.down[0].conv(g.stem(x)[0])
        second = g.down[1].conv(g.down[0](g.stem(x)[0])[0])
        code = g.down[1].after_conv(second)[0]
        return [x, first, second, g.blocks[:1](code), g.blocks[:5](code)]

    def nce(x):
        terms = []
        for head, *maps in zip(method.nce.heads, taps(x), taps(g(x)), strict=True):
            keys, queries = (normalize(head(m.flatten(2).mT), dim=2, eps=1e-7) for m in maps)
            for key, query in zip(keys.detach(), queries, strict=True):
                terms.append(cross_entropy(query @ key.T / 0.07, torch.arange(len(key))))
        return torch.stack(terms).mean()

    expected = squares(judge(g(a)), 1) + (nce(a) + nce(b)) / 2
    same(losses["generators"], [expected])
    same(losses["discriminators"], [(squares(judge(b), 1) + squares(judge(g(a)), 0)) / 2])
    weights = [g.stem.conv.weight, method.nce.heads[2][0].weight]
    ours, theirs = (torch.autograd.grad(x, weights) for x in (*losses["generators"], expected))
    assert all((x - y).norm() < 1e-3 * y.norm() for x, y in zip(ours, theirs, strict=True))
    assert list(method.generators) == ["a_to_b"]
    assert set(method.nce.parameters()) < set(method.groups()["generators"].parameters)


def test_patch_nce_chooses_among_256_positions_that_are_the_same_on_both_sides():
    torch.manual_seed(0)
    nce, blank, noise = PatchNCE([64]), [torch.ones(1, 64, 40, 40)], [torch.randn(1, 64, 40, 40)]
    assert nce(blank, blank).item() == pytest.approx(math.log(256))
    assert nce(noise, noise) < 0.5 < math.log(256) < nce(noise, [noise[0].flip(3)])


@pytest.mark.parametrize(
    ("name", "progress", "share"), [("cut", 0.1, 0), ("cut", 0.3, 0.5), ("cyclegan", 0.9, 1)]
)
def test_self_similarity(hub, name, progress, share):
    hub(REPOSITORY)
    method, (a, b), terms, losses = watch(
        name,
        progress,
        content="self_similarity",
        dino_size=42,
        loss_weights={"pixel": 0.35, "changed_area": 0.35},
    )

    def cosines(x):
        patches = method.frozen.dino(x)[0, 4, 1:]
        centred = patches - patches.mean(0)
        return cosine_similarity(centred[:, None], centred[None], dim=2)

    ways = [(g(x), x) for g, x in zip(method.generators.values(), (a, b), strict=False)]
    layout = sum(((cosines(fake) - cosines(x)) ** 2).mean() for fake, x in ways)
    pixel = sum(((fake - x) ** 2).mean() for fake, x in ways)
    rest = terms["gan"] + 10 * terms.get("cycle", 0) + 5 * terms.get("identity", 0)
    changes = [avg_pool2d((fake - x).abs().mean(1, keepdim=True), 4) for fake, x in ways]
    area = sum((change / (change + 0.06)).mean() for change in changes)
    same(losses["generators"], [rest + 20 * layout + 0.35 * pixel + 0.35 * area])
    weight = next(method.generators.a_to_b.parameters())
    ours, plain = (torch.autograd.grad(x, weight)[0] for x in (terms["changed_area"], area))
    torch.testing.assert_close(ours, share * plain)


@pytest.mark.parametrize(("shortcut", "cycle"), [("none", 0), ("ms", 10)])
def test_munit(noise, shortcut, cycle):
    method, (a, b), _, losses = watch("munit", shortcut=shortcut, loss_weights={"cycle": cycle})
    g, f = method.generators.a_to_b, method.generators.b_to_a
    generators = discriminators = 0
    for there, back, x, y, side in ((g, f, a, b, "b"), (f, g, b, a, "a")):
        judge, content = method.adversaries[side].discriminator, there.content(x)
        fake = there.decode(content, noise)
        again = back.content(fake)
        moments = list(map(l1, again.moment_maps(), content.moment_maps()))
        assert (len(moments), len(judge(fake))) == (6 if shortcut == "ms" else 0, 3)
        generators += squares(judge(fake), 1) + 10 * l1(back.decode(content, back.style(x)), x)
        generators += l1(again.code, content.code) + sum(moments) + l1(there.style(fake), noise)
        generators += cycle * l1(back.decode(again, back.style(x)), x)
        discriminators += squares(judge(y), 1) + squares(judge(fake), 0)
    same(losses["generators"], [generators])
    same(losses["discriminators"], [discriminators])


def test_sameness_asks_for_a_gap_that_grows_with_the_styles_and_ignores_noise():
    image, step = torch.zeros(1, 3, 16, 16), torch.full((1, 8), -1.5)
    checkerboard = (torch.arange(16) + torch.arange(16)[:, None]) % 2 * 2.0 - 1
    others = [image, image + checkerboard, image + 0.1, image - 0.4]
    found = [sameness(image, other, step).item() for other in others]
    assert found == pytest.approx([0.3, 0.3, 0.2, 0])


@pytest.mark.parametrize("shortcut", ["none", "ms"])
def test_drit(noise, shortcut):
    method, (all_a, all_b), terms, losses = watch("drit", shortcut=shortcut)
    into = {"a": method.generators.b_to_a, "b": method.generators.a_to_b}
    content_of = {"a": into["b"].content, "b": into["a"].content}
    real, other = {"a": all_a[2:], "b": all_b[2:]}, {"a": "b", "b": "a"}

    def posterior(side, x):
        mean, log_variance = into[side].style(x).chunk(2, 1)
        return Normal(mean, (log_variance / 2).exp())

    def attribute(side, x):
        return posterior(side, x).mean + noise * posterior(side, x).stddev

    def domain_scores(side, x):
        return [method.content_discriminator(content_of[side](x))]

    content = {side: content_of[side](x) for side, x in real.items()}
    swapped = {s: into[s].decode(content[other[s]], attribute(s, real[s])) for s in real}
    generators = discriminators = 0
    for side, x in real.items():
        decode, random = into[side].decode, into[side].decode(content[other[side]], noise)
        twice = decode(
            content_of[other[side]](swapped[other[side]]), attribute(side, swapped[side])
        )
        generators += 10 * l1(twice, x) + 10 * l1(decode(content[side], attribute(side, x)), x)
        generators += 10 * l1(posterior(side, random).mean, noise)
        generators += 0.01 * kl_divergence(posterior(side, x), Normal(0, 1)).sum()
        generators += 0.01 * content[side].code.square().mean()
        generators += logistic(domain_scores(side, x), 0.5)
        for kind, fake in (("swapped", swapped[side]), ("random", random)):
            judge = method.adversaries[f"{kind}_{side}"].discriminator
            generators += logistic(judge(fake), 1)
            discriminators += logistic(judge(x), 1) + logistic(judge(fake), 0)
    same(losses["generators"], [generators])
    same(losses["discriminators"], [discriminators])
    thirds = zip(all_a.chunk(3), all_b.chunk(3), strict=True)
    expected = [
        logistic(domain_scores("a", a), 0) + logistic(domain_scores("b", b), 1) for a, b in thirds
    ]
    same(losses["content"], expected)

    attribute_encoder = [*into["a"].style.parameters()]
    assert set(torch.autograd.grad(terms["latent"], attribute_encoder, allow_unused=True)) == {None}
    assert into["a"].first_block is into["b"].first_block
    assert content_of["a"].blocks[-1] is content_of["b"].blocks[-1]
    assert (method.groups()["content"].rate_factor, method.groups()["content"].clip) == (0.4, 5)
