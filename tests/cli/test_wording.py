import ast
import re

from helpers import ROOT

from ponoms.basics.errors import Phrase, PonomsError, as_flag
from ponoms.settings.scoring import ComparisonSettings, EvaluationSettings
from ponoms.settings.training import TrainConfig
from ponoms.settings.translation import TranslationSettings
from ponoms.study.config import StudyConfig

SOURCES = sorted((ROOT / "translate/ponoms").rglob("*.py"))


def test_each_front_end_words_a_remedy_its_own_way():
    remedy = Phrase("Try {input_range}, {compile} or {out}.", input_range=(0, 9), compile=False)
    error = PonomsError("It is dim.", remedy).about("{a} b.png")
    assert str(error).endswith("Try `input_range=(0, 9)`, `compile=False` or `out`.")
    assert error.worded(as_flag) == (
        "{a} b.png: It is dim. Try --input-range 0 9, --no-compile or --out."
    )


def test_phrases_name_only_settings_that_exist():
    kinds = TrainConfig, TranslationSettings, EvaluationSettings, ComparisonSettings, StudyConfig
    known = {name for kind in kinds for name in kind.model_fields}
    known |= {"backbone", "config", "host", "port", "mirror", "pixel_size", "progress"}
    named = {
        name
        for source in SOURCES
        for node in ast.walk(ast.parse(source.read_text("utf-8")))
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Phrase"
        if isinstance(node.args[0], ast.Constant)
        for name in re.findall(r"\{(\w+)\}", node.args[0].value)
    }
    assert len(named) > 30
    assert named - known == set()
