"""A registered model's versions, and its aliases `champion` and `challenger`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from missfit.errors import InputError
from missfit.tracking.store import tracking_uri

FORMER = "missfit.former_champions"
ANSWERS_EVERY_ROW = "missfit.answers_every_row"


@dataclass(frozen=True)
class Registered:
    client: MlflowClient
    name: str

    @property
    def resource(self) -> str:
        """What to name in `Tracker.turn` while reading or moving the aliases."""
        return f"the model '{self.name}'"

    def uri(self, version: str) -> str:
        return f"models:/{self.name}/{version}"

    def create(self) -> None:
        try:
            self.client.create_registered_model(self.name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise

    def aliases(self) -> dict[str, str]:
        try:
            return {
                alias: str(version) for alias, version in self.client.get_registered_model(self.name).aliases.items()
            }
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            raise InputError(f"There is no registered model '{self.name}' in {tracking_uri()}.") from None

    def version(self, number: str) -> ModelVersion | None:
        try:
            return self.client.get_model_version(self.name, number)
        except MlflowException as error:
            if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
                raise
            return None

    def version_from(self, run_id: str) -> str | None:
        found = [each for each in self.client.search_model_versions(f"run_id = '{run_id}'") if each.name == self.name]
        return str(found[0].version) if found else None

    def add(self, model_id: str, run_id: str, card: str, tags: Mapping[str, str]) -> str:
        source = f"models:/{model_id}"
        return str(
            self.client.create_model_version(
                self.name, source, run_id, dict(tags), description=card, model_id=model_id
            ).version
        )

    def tag(self, version: str, name: str, value: str) -> None:
        self.client.set_model_version_tag(self.name, version, name, value)

    def challenge(self, version: str) -> None:
        self.client.set_registered_model_alias(self.name, "challenger", version)

    def _former(self) -> list[str]:
        return [
            each for each in self.client.get_registered_model(self.name).tags.get(FORMER, "").split() if each.isdigit()
        ]

    def _crown(self, version: str, former: list[str]) -> None:
        self.client.set_registered_model_tag(self.name, FORMER, " ".join(former[-100:]) or "none")
        self.client.set_registered_model_alias(self.name, "champion", version)

    def promote(self, version: str) -> None:
        champion, found = self.aliases().get("champion"), self.version(version)
        if found is None:
            raise InputError(f"The model '{self.name}' has no version {version}.")
        if found.tags.get(ANSWERS_EVERY_ROW) == "False":
            raise InputError(f"Version {version} scores complete cases only. A champion must answer every row.")
        if version != champion:
            self._crown(version, self._former() + ([champion] if champion else []))

    def roll_back(self) -> str:
        """Give the alias to the last champion before this one that still exists."""
        champion, former = self.aliases().get("champion"), self._former()
        while former:
            if (version := former.pop()) != champion and self.version(version):
                self._crown(version, former)
                return version
        raise InputError(f"The model '{self.name}' has no earlier champion to go back to.")
