"""The partners that come with the harness: human clones, scripted cooks and the trivial ones."""

from pathlib import Path

from harness import Item

_CLONES = Path(__file__).parent / "clones"
BC_TRAIN, BC_TEST, BC_FOLD_A, BC_FOLD_B = (_CLONES / f"bc_{split}" for split in ("train", "test", "fold_a", "fold_b"))

CATALOGUE = tuple(
    Item("partner", name, description, f"harness_partners{target}")
    for name, target, description in (
        ("bc_train", ":BC_TRAIN", "Five clones of the training humans. The default partner to train with."),
        ("bc_test", ":BC_TEST", "Five clones of the held-out humans. For final scores only."),
        (
            "bc_fold_a",
            ":BC_FOLD_A",
            "Five clones of one half of the training games. To tune, train with these.",
        ),
        ("bc_fold_b", ":BC_FOLD_B", "Five clones of the other half. To tune, score with these."),
        ("scripted", ".scripted:Cook", "A scripted cook that does whatever is most useful."),
        ("scripted_filler", ".scripted:Filler", "A scripted cook that only fills pots."),
        ("scripted_server", ".scripted:Server", "A scripted cook that only plates and serves."),
        ("scripted_messy", ".scripted:Messy", "A scripted cook that dawdles and leaves things on counters."),
        ("random", ".trivial:Random", "Takes each of the six actions equally often."),
        ("idle", ".trivial:Idle", "Stands still."),
    )
)
