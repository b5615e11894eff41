"""The search for the most likely tree: SPR climbs, and kicks to leave a local peak."""

from dataclasses import dataclass

import numpy as np

from evoloom.core.arrays import Floats
from evoloom.core.progress import Progress, silent
from evoloom.phylogeny.model_fit import fit_model
from evoloom.phylogeny.workspace import Snapshot, Workspace

RADIUS = 12
QUICK_RADIUS = 5
SLACK = 30.0
NEAR = 2.0
KICK_SLACK = 15.0
KICK_NEAR = 0.5
WEAK = 5.0
PATIENCE = 8.0
STRENGTH = 0.7


@dataclass(frozen=True, eq=False)
class Visit:
    """One improvement: what was done, the lnL that it reached, and the tree."""

    action: str
    log_likelihood: float
    snapshot: Snapshot


class Search:
    """Improves a workspace's tree in place, and keeps a `trace` of each improvement."""

    def __init__(self, workspace: Workspace, family: str, progress: Progress = silent) -> None:
        self.workspace, self.family, self.progress = workspace, family, progress
        self.trace: list[Visit] = []
        self.fraction = 0.0

    def record(self, action: str) -> None:
        self.trace.append(Visit(action, self.workspace.value, self.workspace.snapshot()))
        self.report()

    def report(self) -> None:
        self.progress(self.fraction, f"lnL {self.trace[-1].log_likelihood:,.2f}")

    def refit(self, gain: float = 0.0) -> bool:
        self.workspace.fit_branches()
        settled = fit_model(self.workspace, self.family, gain)
        self.record("Fit the model and branch lengths")
        return settled

    def sweep(self, radius: int) -> bool:
        """Try every subtree within `radius` branches of its place; say whether any moved."""
        self.workspace.ends.waiting[:] = True
        before = len(self.trace)
        for _ in self.workspace.moves(radius, SLACK, NEAR):
            self.record("NNI" if radius == 1 else "SPR")
        return len(self.trace) > before

    def climb(self, radius: int) -> None:
        """Sweep until nothing moves."""
        while self.sweep(radius):
            self.refit(0.1)

    def explore(self, radius: int, rng: np.random.Generator) -> bool:
        """Scramble some weak branches and climb again, until that has long stopped helping.

        The effort grows with the number of weak branches, so clear data finish early.
        """
        workspace, improved, failures = self.workspace, False, 0
        best, value, losses = workspace.snapshot(), workspace.value, workspace.ends.loss.copy()
        effort = min(len(workspace.names) / 8, PATIENCE)
        while failures < (patience := effort * (weakness := self._weakness()).sum() / 2):
            self.fraction = max(self.fraction, 0.1 + 0.9 * failures / patience)
            self.report()
            self._scramble(weakness, rng)
            for _ in workspace.moves(min(radius, QUICK_RADIUS), KICK_SLACK, KICK_NEAR):
                pass
            if workspace.value > value - 2:
                workspace.fit_branches(2)
            failures += 1
            if workspace.value > value + 10 * workspace.gain:
                self.record("Scramble and climb")
                failures, improved = failures / 2, True
            if workspace.value > value:
                best, value, losses = (
                    workspace.snapshot(),
                    workspace.value,
                    workspace.ends.loss.copy(),
                )
            else:
                workspace.restore(best)
                workspace.value, workspace.ends.loss[:] = value, losses
        return improved

    def _weakness(self) -> Floats:
        """For each end, from 1 if its branch's four subtrees move freely to 0 if it is firm."""
        ends, tips = self.workspace.ends, len(self.workspace.names)
        loss = np.maximum(ends.loss[ends.turn], ends.loss[ends.turn[ends.turn]])
        weakness = 1 / (1 + (np.maximum(loss, loss[ends.back]).clip(0) / WEAK) ** 2)
        weakness[:tips] = weakness[ends.back[:tips]] = 0
        return weakness

    def _scramble(self, weakness: Floats, rng: np.random.Generator) -> None:
        workspace, tips = self.workspace, len(self.workspace.names)
        centre = int(rng.choice(len(weakness), p=weakness / weakness.sum()))
        radius = int(rng.integers(1, 6))
        near = workspace.branches(centre, radius)
        chances = np.sqrt(weakness[near])
        count = 2 + rng.poisson(chances.sum() * STRENGTH)
        for end in rng.choice(near, count, p=chances / chances.sum()).tolist():
            if workspace.ends.back[end] >= tips:
                workspace.interchange(end, int(rng.integers(2)))
        workspace.fit_branches(1, centre, radius + 1)
