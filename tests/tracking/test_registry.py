import pytest


@pytest.fixture
def client(folder):
    """Of a store with the model `m`, in four versions."""
    folder.client.create_registered_model("m")
    for _ in range(4):
        folder.client.create_model_version("m", "/nowhere")
    return folder.client


def rolled_back(folder):
    folder.missfit("rollback", "m")
    return int(folder.client.get_registered_model("m").aliases["champion"])


def test_rollback_undoes_a_move_made_in_mlflow(folder, client):
    folder.missfit("promote", "m", "1")
    folder.missfit("promote", "m", "2")
    client.set_registered_model_alias("m", "champion", "3")
    assert [rolled_back(folder), rolled_back(folder)] == [2, 1]
    assert "no earlier champion" in folder.missfit("rollback", "m", status=2).err


def test_a_promotion_remembers_the_champions_on_both_sides_of_a_move_made_in_mlflow(folder, client):
    folder.missfit("promote", "m", "1")
    client.set_registered_model_alias("m", "champion", "2")
    folder.missfit("promote", "m", "3")
    assert [rolled_back(folder), rolled_back(folder)] == [2, 1]


def as_first_released(client, former, promoted, champion):
    client.set_registered_model_tag("m", "missfit.former_champions", former)
    for version in promoted:
        client.set_model_version_tag("m", version, "missfit.verdict", "promoted")
    client.set_registered_model_alias("m", "champion", champion)


@pytest.mark.parametrize(
    "former, promoted, champion, expected",
    [("1", "12", "3", [2, 1]), ("1 2", "123", "3", [2, 1]), ("1 2", "123", "1", [3, 2]), ("none", "12", "3", [1])],
    ids=["moved on in MLflow", "never moved in MLflow", "moved back in MLflow", "rolled back, then moved"],
)
def test_rollback_reads_the_history_of_the_first_release(folder, client, former, promoted, champion, expected):
    as_first_released(client, former, promoted, champion)
    assert [rolled_back(folder) for _ in expected] == expected


def test_rollback_does_not_guess_where_that_history_is_open(folder, client):
    as_first_released(client, "1", "123", "4")
    assert "versions 2, 3" in folder.missfit("rollback", "m", status=2).err


@pytest.mark.parametrize("length", [100, 4_950, 5_000])
def test_a_new_state_never_cuts_what_a_user_wrote_on_the_card(folder, client, length):
    written = "x" * (length - 3) + "end"
    client.update_model_version("m", "1", written)
    folder.missfit("promote", "m", "1")
    card = client.get_model_version("m", "1").description
    assert card.endswith(written) and len(card) <= 5_000
    assert card.startswith("**State:** promoted by hand.") == (length < 5_000)
