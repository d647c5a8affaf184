"""What the labels of a checked batch show, in words, for its page and the terminal."""

from missfit.errors import listed
from missfit.report.numbers import amount, rate
from missfit.report.words import Facts

FEW_LABELLED = 10
"""Labelled rows are too few to judge a model by if under so many lie outside the commonest class."""
_UNKNOWN = "so its real performance is unknown"


def _by_event(scores: Facts) -> str:
    if not scores:
        return f"The batch marks no failure that can be placed on a machine and in time, {_UNKNOWN}."
    warned = f"{scores['tp']:,} of the {scores['tp'] + scores['fn']:,} failures that the file marks"
    alarms = f"{scores['fp']:,} false alarms, at a cost of {amount(scores['cost'])}"
    return f"By event, the model warned of {warned}, with {alarms}."


def labelling(facts: Facts) -> str:
    """What the labels show, or why they show nothing, from the `facts` of monitor.json."""
    labels, scores = facts["labels"], facts["performance"]
    column = f"'{labels['column']}'"
    if not labels["present"]:
        return f"The batch has no column {column}, {_UNKNOWN}."
    if facts["log"]:
        return _by_event(scores)
    spellings = f"{listed(labels['unknown'])}; it knows {listed(labels['known'])}"
    strangers = f"{column} holds labels that the model does not know ({spellings})"
    if not scores:
        return f"{strangers if labels['unknown'] else f'{column} is blank in every row'}, {_UNKNOWN}."
    counts = ", ".join(f"{count:,} '{name}'" for name, count in zip(labels["known"], labels["counts"], strict=True))
    figures = f"the cost is {amount(scores['cost'])}, recall {rate(scores['recall'])} and MCC {rate(scores['mcc'])}"
    found = [f"{labels['rows']:,} of the {facts['rows']:,} rows have a label ({counts}).", f"On those, {figures}."]
    if labels["unknown"]:
        return " ".join([f"{strangers}, which count as no label, so the figures may mislead.", *found])
    few = labels["rows"] - max(labels["counts"]) < FEW_LABELLED
    return " ".join([*found, "That is too few to judge the model by."] if few else found)
