"""A paragraph for a paper's methods section, from what a run has recorded of itself."""

from collections.abc import Iterator

from ponoms.data.domain import Domain
from ponoms.evaluation.arms import METHOD_TITLES, Arm
from ponoms.evaluation.summary import listed
from ponoms.runs.models import SavedModel
from ponoms.runs.plan_file import Plan
from ponoms.runs.starting_model import DENOISER
from ponoms.settings.training import TrainConfig
from ponoms.weights.model_file import ModelSpec

PONO = "Li, Wu, Weinberger and Belongie (NeurIPS 2019) for PONO-MS"
SOURCES = {
    "pix2pix": "Isola, Zhu, Zhou and Efros (CVPR 2017) for pix2pix",
    "cyclegan": "Zhu, Park, Isola and Efros (ICCV 2017) for CycleGAN",
    "cut": "Park, Efros, Zhang and Zhu (ECCV 2020) for CUT",
    "munit": "Huang, Liu, Belongie and Kautz (ECCV 2018) for MUNIT",
    "drit": "Lee, Tseng, Huang, Singh and Yang (ECCV 2018) for DRIT",
    "repeats": "Lehtinen and others (ICML 2018) for Noise2Noise",
    "single": "Pang, Zheng, Quan and Ji (CVPR 2021) for Recorrupted-to-Recorrupted",
    "imagenet": "He, Zhang, Ren and Sun (CVPR 2016) for ResNet",
    "dino": "Oquab and others (TMLR 2024) for DINOv2",
    "lpips": "Zhang, Isola, Efros, Shechtman and Wang (CVPR 2018) for LPIPS",
    "bcn": "Khaled, Li, Ning and He (2023) for BCN",
    "muon": "Jordan and others (2024) for Muon",
}
NETWORKS = {
    "light": "an encoder–decoder with skip connections",
    "restorer": "a residual U-Net",
    "resnet": "a ResNet generator",
    "unet": "a U-Net",
    "munit": "MUNIT's generator",
    "drit": "DRIT's generator",
}
TERMS = {
    "l2": "weighted squared error",
    "fitted_l2": "weighted squared error after a gain and an offset for each crop",
    "l1": "absolute error",
    "likelihood": "Laplace likelihood of the predicted error",
    "gan": "adversarial",
    "critic": "adversarial on frozen DINOv2 features",
    "dino": "DINOv2 feature distance",
    "lpips": "LPIPS",
    "nce": "PatchNCE",
    "dice": "Dice",
    "pixel": "squared distance to the input",
    "stray_change": "change beyond the places that the generator changed early in training",
}
FLIPS = {
    "none": "",
    "horizontal": " with random mirroring",
    "all": " with random mirroring and quarter turns",
}


def methods_of(arms: list[Arm]) -> list[str]:
    """Give a paragraph for each run, and one of what to cite. Twins and seeds share theirs."""
    groups = [arms] if all(arm.is_twin for arm in arms) else [[arm] for arm in arms]
    paragraphs = [" ".join(_sentences(group)) for group in groups]
    if len(groups) > 1:
        paragraphs = [f"{arm.printed}: {x}" for arm, x in zip(arms, paragraphs, strict=True)]
    sources = dict.fromkeys(x for arm in arms for x in _sources(arm.models[0]))
    return paragraphs + ([f"Please cite: {'; '.join(sources)}."] if sources else [])


def _sentences(arms: list[Arm]) -> Iterator[str]:
    saved = arms[-1].models[0]
    spec, run = saved.model.spec, saved.run
    plan = run.stored_plan() if run else None
    versions = plan.versions if plan else {}
    version = " {ponoms} (PyTorch {torch})".format(**versions) if versions else ""
    task = "from {} to {}".format(*spec.way()) if spec.names else "from inputs to targets"
    kind = METHOD_TITLES.get(spec.method, spec.method)
    yield f"{kind} was used to translate {task}, with ponoms{version}."
    if run and plan:
        yield from _data(run.config, plan, run.held_out_origin())
    yield from _values(spec)
    yield from _network(spec, [arm.models[0].shortcut for arm in arms])
    if run:
        yield from _training(run.config, spec, len(arms[-1].models))
        if len(arms) > 1:
            start = "" if run.config.init else "initial weights, "
            yield f"Both twins had the same {start}batches and settings."
    elif spec.step:
        yield f"Its last run took {spec.step:,} steps; that run's settings are not at hand."
    if plan and plan.machine:
        yield f"The hardware was: {plan.machine}."
    if spec.picked:
        yield f"The weights of step {spec.step:,} had the best held-out {spec.picked.score}."


def _data(config: TrainConfig, plan: Plan, held_out: str | None) -> Iterator[str]:
    images, treatment = plan.images, plan.treatment
    if not images:
        return
    count, others = images["training_inputs"], images["training_targets"]
    if how := treatment.degradation:
        data = f"{count} clean images, whose inputs were made afresh for each crop ({how})"
    elif treatment.fields:
        data = f"{count} noisy images, each against the mean of the other shots of its field"
    elif config.method == "denoise":
        data = f"{count} single noisy images, by adding and subtracting noise like their own"
    elif config.method in ("regression", "pix2pix"):
        data = f"{count} pairs of images"
    else:
        data = f"unpaired sets of {count} and {others} images"
    yield f"The model was trained on {data}."
    if treatment.input.has_planes or treatment.in_bands:
        yield f"Each plane{' and each band' * treatment.in_bands} counts as an image."
    counted = f"{images['held_out_inputs']} inputs"
    origins = {
        "offered": f"The data's own split of {counted} was held out.",
        "set aside": f"Another {counted} were held out, in whole files or groups of files.",
        "regions": "The last quarter of each image was held out.",
        "trained on": "There were too few images to hold any out.",
    }
    if held_out:
        yield origins[held_out]


def _values(spec: ModelSpec) -> Iterator[str]:
    if spec.a.is_relative:
        yield "The network follows any gain and offset, so values kept their units."
    else:
        yield f"Inputs ({_scaling(spec.a)}) and targets ({_scaling(spec.b)}) were scaled linearly."
        if spec.a.knows_far_values:
            yield "Input values far beyond that range were compressed logarithmically."
    if spec.a.slices > 1:
        yield f"The network saw {spec.a.slices} neighbouring slices at once."
    if spec.enlargement > 1:
        yield f"Inputs were first enlarged {spec.enlargement} times by bicubic interpolation."
    if spec.max_shift:
        yield f"The loss aligned each crop with its target by up to {spec.max_shift} pixels."


def _scaling(domain: Domain) -> str:
    limits = (
        "each file's 0.5th to 99.8th percentile"
        if domain.normalise == "file"
        else domain.range_text
    )
    return f"{domain.kind_text}; {limits}"


def _network(spec: ModelSpec, shortcuts: list[str]) -> Iterator[str]:
    arch = spec.architecture
    encoder = ", on a frozen ResNet-18 encoder that was trained on ImageNet" * (
        arch.encoder == "imagenet"
    )
    yield f"The network was {NETWORKS[arch.generator]} (base width {arch.width}){encoder}."
    if arch.denoises_first:
        yield "It saw each input beside its result from the frozen denoiser that comes with ponoms."
    name = f"Positional Normalization with {'dynamic ' * (arch.shortcut == 'dms')}Moment Shortcuts"
    if len(shortcuts) > 1:
        yield f"Twins without and with {name} were compared."
    elif arch.shortcut != "none":
        yield f"It had {name}."


def _training(config: TrainConfig, spec: ModelSpec, seeds: int) -> Iterator[str]:
    if config.init:
        start = (
            "the denoiser that comes with ponoms"
            if config.init in (str(DENOISER), "denoise")
            else "an earlier model"
        )
        yield f"It started from the weights of {start}."
    terms = [
        f"{TERMS.get(name, name.replace('_', ' '))} ({x:g})"
        for name, x in config.loss_weights.items()
        if x
    ]
    if terms:
        yield f"The loss terms, with their weights, were {listed(terms)}."
    resized = f" of images resized to {config.resized_side} pixels" if config.resized_side else ""
    optimiser = "Muon" if config.optimizer == "muon" else "Adam"
    crops = f"{config.batch_size} crops of {config.size} pixels{resized}{FLIPS[config.flips]}"
    yield f"Training took {spec.step:,} steps of {optimiser}, each on {crops}."
    yield f"The learning rate of {config.lr:g} fell linearly to zero over the second half."
    if config.steps and spec.step < config.steps and not spec.picked:
        yield f"The run was stopped before its {config.steps:,} planned steps."
    if config.ema:
        yield f"The weights were averaged with a decay of {config.ema:g}."
    if seeds > 1:
        yield f"It was repeated with {seeds} seeds."


def _sources(saved: SavedModel) -> Iterator[str]:
    spec, config = saved.model.spec, saved.run.config if saved.run else None
    used = [spec.method, spec.architecture.encoder, spec.architecture.norm, *spec.trained_against]
    if config:
        used.append(config.optimizer)
        if spec.method == "denoise":
            used.append("repeats" if config.repeats else "single")
    if saved.shortcut != "none":
        yield PONO
    yield from (SOURCES[name] for name in used if name in SOURCES)
