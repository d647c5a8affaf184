"""The model card that describes a registered version."""

from missfit.errors import plain
from missfit.models.decision import DecisionModel
from missfit.models.log_model import LogModel
from missfit.report.numbers import amount, length
from missfit.report.words import Facts, damage, headline, judged, outage_costs, verdict, worries

REFITTED = (
    "This version was then fitted again, on the test rows too, with its calibration and threshold. The figures here are"
    " those of the model before that; no held-out rows have judged this one."
)
MOST_WORRIES = 3
MOST_CHARACTERS = 4_000
"""The registry takes 5,000, and the version's state goes before the card."""


def model_card(profile: Facts, result: Facts, model: DecisionModel | LogModel) -> str:
    """The card of `model` in Markdown, from the contents of profile.json (`profile`) and evaluation.json (`result`)."""
    result = judged(result)
    costs = result["costs"]
    goal = f"a false alarm costing {amount(costs['fp'])} and a miss {amount(costs['fn'])}" if costs["given"] else "MCC"
    threshold = f" It flags from a probability of {model.threshold:.3g}." if model.labels.binary else ""
    origin = "generated rows" if result["generated"] else "rows"
    damaged = ", ".join(f"{amount(cost)} with {damage(kind)}" for kind, cost in outage_costs(result).items())
    aim = f"'{profile['target']}'"
    if events := result.get("events"):
        aim = f"a failure within {length(events['horizon'], events['unit'])}"
    answer = headline(profile, result)
    parts = {
        "Verdict": f"{answer.title}. {answer.text}",
        "Model": f"{model}, tuned for {goal}.{threshold}",
        "Data": f"{profile['rows']:,} {origin} of {len(profile['missing'])} sensors, to predict {aim}.",
        **({"Refit": REFITTED} if result.get("refit") else {}),
        "Result": " ".join(verdict(result)),
        "Outage": f"The cost is {damaged}.",
        "Watch": " ".join(worries(profile, result)[:MOST_WORRIES]) or "Nothing stood out.",
    }
    return "\n\n".join(f"**{name}:** {plain(text)}" for name, text in parts.items())[:MOST_CHARACTERS]
