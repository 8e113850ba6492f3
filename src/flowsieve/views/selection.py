"""What `select` shows."""

from flowsieve.studies.select import Selected
from flowsieve.views.findings import finding_exhibits
from flowsieve.views.messages import word
from flowsieve.views.result import Result


def selection_result(found: Selected, selector: str, seed: int) -> Result:
    ranking = found.findings["ranking"]
    kept, scores = ranking["kept"], zip(ranking["features"], ranking["scores"], strict=True)
    values = {
        "selector": selector,
        "rows": found.rows,
        "ranking": [{"feature": name, "score": score} for name, score in scores],
        "selected": kept,
        "ignored": found.ignored,
        "seed": seed,
        "notes": list(map(word, found.notes)),
        "warnings": list(map(word, found.warnings)),
    }
    finding = (
        f"{selector} keeps {len(kept)} of {len(ranking['features'])} features of {found.rows:,} "
        f"records, led by {', '.join(kept[:3])}."
    )
    return Result("Feature selection", finding, values, finding_exhibits(found.findings))
