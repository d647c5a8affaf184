"""A registered model's versions, and its aliases `champion` and `challenger`."""

import json
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from missfit.errors import InputError, listed, plain
from missfit.redaction import without_passwords
from missfit.tracking.store import tracking_uri

CHAMPIONS = "missfit.champions"
"""A model's champions, oldest first, up to the last that missfit crowned. MLflow keeps no history of an alias."""
FORMER = "missfit.former_champions"
"""The same as version 0.1.0 stored it: without the last."""
CHAMPIONS_KEPT = 100
VERDICT, REASON = "missfit.verdict", "missfit.reason"
_STATE = re.compile(r"\A\*\*State:\*\* .*\n*")
"""The card's first paragraph. The rest, which a user may have edited, is left as it is."""
CARD_LENGTH, REASON_ON_CARD = 5_000, 700
_VERSION_URI = re.compile(r"models:/([^/@]+)(?:@([^/]+)|/(\d+|latest))/?", re.IGNORECASE)
BY_HAND = "promoted by hand"
ANSWERS_EVERY_ROW = "missfit.answers_every_row"


def _today() -> str:
    return time.strftime("%Y-%m-%d")


@dataclass(frozen=True)
class Registered:
    """The registered model called `name`, which need not exist until `create` is called."""

    client: MlflowClient
    name: str

    @property
    def resource(self) -> str:
        """What to name in `Tracker.turn` while reading or moving the aliases."""
        return f"the model '{self.name}'"

    def uri(self, version: str) -> str:
        """The URI that loads `version`."""
        return f"models:/{self.name}/{version}"

    def create(self) -> None:
        """Register the name, unless it is there already."""
        try:
            self.client.create_registered_model(self.name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise

    def aliases(self) -> dict[str, str]:
        """The version that holds each alias. Raises InputError if there is no such model."""
        try:
            aliases = self.client.get_registered_model(self.name).aliases
            return {alias: str(version) for alias, version in aliases.items()}
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            raise InputError(f"There is no registered model '{self.name}' in {tracking_uri()}.") from None

    def version(self, number: str) -> ModelVersion | None:
        """The version with this `number`, or None if there is none."""
        try:
            return self.client.get_model_version(self.name, number)
        except MlflowException as error:
            if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
                raise
            return None

    def version_from(self, run_id: str) -> str | None:
        """The number of the version that the run `run_id` added, or None if it added none."""
        found = [each for each in self.client.search_model_versions(f"run_id = '{run_id}'") if each.name == self.name]
        return str(found[0].version) if found else None

    def add(self, model_id: str, run_id: str, card: str, tags: Mapping[str, str]) -> str:
        """Add the logged model `model_id` of the run `run_id`, with its `card` and `tags`. Returns the version."""
        source = f"models:/{model_id}"
        redacted = {name: without_passwords(str(value)) for name, value in tags.items()}
        added = self.client.create_model_version(
            self.name, source, run_id, redacted, description=without_passwords(card), model_id=model_id
        )
        listing = json.dumps([{"name": self.name, "version": added.version}])
        self.client.set_logged_model_tags(model_id, {"mlflow.modelVersions": listing})  # else it reads "Not registered"
        return str(added.version)

    def set_state(self, version: str, verdict: str, reason: str) -> None:
        """Record the `verdict` on `version` and its `reason`, as its tags and at the top of its card."""
        if (stored := self.version(version)) is None:
            return
        self.tag(version, VERDICT, verdict)
        self.tag(version, REASON, reason)
        rest = _STATE.sub("", stored.description or "")
        told = f"**State:** {verdict}. {plain(without_passwords(reason)[:REASON_ON_CARD])}\n\n"
        # The registry limits a card's length. It is the state that gives way, never what a user wrote.
        state = next((each for each in (told, f"**State:** {verdict}.\n\n") if len(each + rest) <= CARD_LENGTH), "")
        self.client.update_model_version(self.name, version, state + rest)

    def tag(self, version: str, name: str, value: str) -> None:
        """Set the tag `name` of `version` to `value`, less any password."""
        self.client.set_model_version_tag(self.name, version, name, without_passwords(str(value)))

    def challenge(self, version: str) -> None:
        """Give the alias `challenger` to `version`."""
        self.client.set_registered_model_alias(self.name, "challenger", version)

    def _last_crowned(self, former: list[str], champion: str | None, newcomer: str | None) -> list[str]:
        """The versions that may be the one which FORMER leaves out, judged by their verdicts. Mostly there is one."""
        pattern = re.sub(r"\W", "_", self.name)  # a filter has no way to escape a quote
        versions = self.client.search_model_versions(f"name like '{pattern}'")
        verdicts = {str(each.version): each.tags.get(VERDICT) for each in versions if each.name == self.name}
        crowned = [number for number, verdict in verdicts.items() if verdict in ("promoted", BY_HAND)]
        unlisted = sorted(set(crowned) - {*former, newcomer}, key=int)
        if champion and (champion in unlisted or verdicts.get(champion) == BY_HAND):
            return [champion]
        return unlisted if former else unlisted[:1]  # with none before it, it is the first champion of all

    def _champions(self, newcomer: str | None = None) -> list[list[str]]:
        """The champions up to the present one, oldest first, each as the versions that it may have been."""
        champion = self.aliases().get("champion")
        tags = self.client.get_registered_model(self.name).tags
        recorded = [each for each in tags.get(CHAMPIONS, tags.get(FORMER, "")).split() if each.isdigit()]
        champions = [[version] for version in recorded]
        if FORMER in tags and CHAMPIONS not in tags:
            champions.append(self._last_crowned(recorded, champion, newcomer))
        if champion and champions[-1:] != [[champion]]:  # the alias was set in MLflow
            champions.append([champion])
        return champions

    def _crown(self, version: str, before: list[list[str]]) -> None:
        # The alias goes first: if the tag is then not written, the move reads as one made in MLflow.
        self.client.set_registered_model_alias(self.name, "champion", version)
        certain = [versions[0] for versions in before if len(versions) == 1]
        self.client.set_registered_model_tag(self.name, CHAMPIONS, " ".join([*certain, version][-CHAMPIONS_KEPT:]))

    def promote(self, version: str, verdict: str = BY_HAND, reason: str = "") -> None:
        """Make `version` the champion, with this `verdict` and `reason`, and remember the one before it."""
        champion = self.aliases().get("champion")
        found = self.version(version)
        if found is None:
            raise InputError(f"The model '{self.name}' has no version {version}.")
        if found.tags.get(ANSWERS_EVERY_ROW) == "False":
            raise InputError(f"Version {version} scores complete cases only. A champion must answer every row.")
        version = str(found.version)
        if version != champion:
            self._crown(version, self._champions(newcomer=version))
            if champion:
                self.set_state(
                    champion, "replaced", f"It was the champion until version {version} was {verdict} on {_today()}."
                )
        elif not reason:
            return
        before = f" Before that it was {found.tags[VERDICT]}." if VERDICT in found.tags else ""
        self.set_state(
            version, verdict, reason or f"It was made the champion with missfit promote on {_today()}.{before}"
        )

    def roll_back(self) -> str:
        """Give the alias to the last champion before this one that still exists, and return its version."""
        champion = self.aliases().get("champion")
        champions = self._champions()
        while champions:
            versions = [version for version in champions.pop() if version != champion and self.version(version)]
            if len(versions) > 1:
                raise InputError(
                    f"The registry does not say which of the versions {listed(versions)} of '{self.name}' was the "
                    "champion before this one. Name it with `missfit promote`."
                )
            if versions:
                self._crown(versions[0], champions)
                if champion:
                    self.set_state(
                        champion, "rolled back", f"The alias went back to version {versions[0]} on {_today()}."
                    )
                instead = f", in place of version {champion}" if champion else ""
                self.set_state(
                    versions[0], "restored", f"A rollback made it the champion again on {_today()}{instead}."
                )
                return versions[0]
        raise InputError(f"The model '{self.name}' has no earlier champion to go back to.")


def version_at(client: MlflowClient, uri: str) -> ModelVersion | None:
    """The version that a `uri` such as models:/NAME@champion means now; None for any other URI, or no such version."""
    if not (found := _VERSION_URI.fullmatch(uri)):
        return None
    name, alias, number = found.groups()
    registered = Registered(client, name)
    aliases = registered.aliases()
    if number and not number.isdigit():
        number = max((str(each.version) for each in client.get_latest_versions(name)), key=int, default=None)
    number = aliases.get(alias) if alias else number
    return registered.version(number) if number else None
