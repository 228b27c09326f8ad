"""Cases written as a pair of expressions, ours and PyTorch's, over the same named operands.

One that ends in "; x" is a statement, after which x holds the result.
"""

from collections.abc import Callable, Sequence

import numpy as np
from tqdm import tqdm

import vkcopy as vk
from bench.timing import Runner, race
from vkcopy.check.oracle import Mismatch, require_same

SAMPLED_ELEMENTS = 100_000


def to_cuda(torch, array: np.ndarray):
    """Also for the types that PyTorch cannot take from NumPy."""
    bits = torch.from_numpy(np.ascontiguousarray(array).reshape(-1).view(np.uint8)).cuda()
    return bits.view(getattr(torch, array.dtype.name)).reshape(array.shape)


def sides(torch, make: Callable[[Callable, Callable], dict]) -> dict[str, dict]:
    """Each library's names. `make` gets a function that uploads, and one for host operands."""
    names = {"vkcopy": make(vk.asarray, np.asarray) | {"vk": vk, "wait": vk.synchronize}}
    if torch:
        own = make(lambda array: to_cuda(torch, array), torch.from_numpy)
        names["PyTorch"] = own | {"torch": torch, "F": torch.nn.functional}
        names["PyTorch"]["wait"] = torch.cuda.synchronize
    return names


def runner(text: str, names: dict) -> Runner:
    """The loop holds the expression itself, as a function call would add to every time."""
    statement, _, shown = text.rpartition("; ")
    scope = dict(names)
    exec(f"def run(count):\n for _ in range(count): {statement or shown}\n wait()", scope)
    return scope["run"]


def result(text: str, names: dict):
    statement, _, shown = text.rpartition("; ")
    exec(statement, dict(names))
    return eval(shown, dict(names))


def sample(array) -> np.ndarray:
    """Some elements of any library's result, on the host. Equal sizes give equal places."""
    if not hasattr(array, "reshape"):
        return np.float64(array)
    flat = array.reshape(-1)
    if len(flat) > SAMPLED_ELEMENTS:
        places = np.random.default_rng(2).integers(len(flat), size=SAMPLED_ELEMENTS)
        flat = flat[np.append(places, [0, len(flat) - 1])]
    if hasattr(flat, "cpu"):
        flat = flat.double().cpu()
    return np.asarray(flat).astype(np.float64)


def as_function(text: str, parameters: list[str], scope: dict) -> Callable:
    """The same work as a function of these names, for a compiler."""
    statement, _, shown = text.rpartition("; ")
    scope = dict(scope)
    exec(f"def function({', '.join(parameters)}):\n {statement}\n return {shown}", scope)
    return scope["function"]


def measure(texts: Sequence, names: dict[str, dict], trials: int, fixed: Callable = dict) -> dict:
    """Checks that the results agree, and times them. `fixed` overrides names for the check.

    The first peer is the judge of our result. A later one that differs is left out.
    """
    given = {who: text for who, text in zip(names, texts) if text}
    results = {who: sample(result(t, names[who] | fixed(names[who]))) for who, t in given.items()}
    ours = results.pop("vkcopy")
    for number, (who, theirs) in enumerate(results.items()):
        try:
            require_same(ours, theirs)
        except Mismatch:
            if not number:
                raise
            tqdm.write(f"{who} gives another result for {texts[0]}")
            del given[who]
    return race({who: runner(text, names[who]) for who, text in given.items()}, trials)
