from ponoms.basics.text_table import text_table


def models() -> None:
    """List the shipped models. Their names work as MODEL, and with --init."""
    from ponoms.runs.locate import SHIPPED
    from ponoms.runs.models import shipped_pairs

    rows = [["Name", "Translates", "Method", "Size", "Twins"]]
    for name, siblings in shipped_pairs().items():
        spec = siblings.models[-1].model.spec
        way = (" ↔ " if spec.two_way else " → ").join(spec.way())
        twins = ", ".join(f"{name}/{saved.shortcut}" for saved in siblings.models)
        rows.append([name, way, spec.method, f"{spec.size} px", twins])
    print(text_table(rows))
    print(
        f"\nEach has a card with its data, terms, scores and faults: {SHIPPED / 'NAME/README.md'}"
    )
