from dxrun import Search


class Climb:
    """Climbs the first model's loss until the oracle fires."""

    def __init__(self, step: float = 0.05, max_steps: int = 20) -> None:
        self.step, self.max_steps = step, max_steps

    async def search(self, search: Search) -> None:
        while search.steps < self.max_steps and not search.fires:
            gradient = await search.gradient(loss={0: 1})
            await search.step(gradient, self.step)
        if search.fires:
            await search.report()
