"""What each method of `Segments` means, segment by segment and in extended precision."""

import numpy as np

METHODS = ["sum", "mean", "prod", "max", "min", "count", "var", "argmax", "argmin"]
METHODS += ["softmax", "logsumexp", "std", "median", "first", "last"]
EMPTY = {"sum": 0, "count": 0, "prod": 1, "argmax": -1, "argmin": -1, "logsumexp": -np.inf}


def reference(
    method, ids, count, data, indices=None, weights=None, skipna=False, ddof=0, fill_value=None
):
    x = data if indices is None else data[indices]
    x = x.astype("G" if x.dtype.kind == "c" else "g")
    factors = np.ones(x.shape, "g")
    if weights is not None:
        factors *= weights.astype("g").reshape(*weights.shape, *[1] * (x.ndim - weights.ndim))
    with np.errstate(all="ignore"):
        x = x * factors
        result = np.zeros(x.shape if method == "softmax" else (count, *x.shape[1:]), x.dtype)
        order = np.argsort(ids, kind="stable")
        bounds = np.searchsorted(ids[order].astype("int64"), np.arange(count + 1))
        for segment in range(count):
            places = order[bounds[segment] : bounds[segment + 1]]
            rows = x[places]
            kept = ~np.isnan(rows) if skipna else np.ones(rows.shape, bool)
            if method == "softmax":
                result[places] = np.exp(rows - _logsumexp(rows, kept))
                continue
            found = _reduce(method, rows, kept, factors[places], places, ddof)
            empty = EMPTY.get(method, np.nan) if fill_value is None else fill_value
            result[segment] = np.where(kept.any(0), found, empty)
    return result.real if method in ("var", "std", "count") else result


def _logsumexp(rows, kept):
    highest = rows.max(0, where=kept, initial=-np.inf)
    shift = np.where(np.isfinite(highest), highest, 0)
    return np.log(np.exp(rows - shift).sum(0, where=kept)) + shift


def _median(values):
    ordered = np.sort(values)
    middle = ordered[(len(values) - 1) // 2] / 2 + ordered[len(values) // 2] / 2
    return ordered[-1] if np.isnan(ordered[-1]) else middle


def _reduce(method, rows, kept, factors, places, ddof):
    sizes = kept.sum(0)
    match method:
        case "sum" | "prod":
            return getattr(rows, method)(0, where=kept)
        case "mean":
            return rows.sum(0, where=kept) / factors.sum(0, where=kept)
        case "count":
            return sizes
        case "var":
            squares = (np.abs(rows - rows.sum(0, where=kept) / sizes) ** 2).sum(0, where=kept)
            return np.where(sizes > ddof, squares / (sizes - ddof), np.nan)
        case "std":
            return np.sqrt(_reduce("var", rows, kept, factors, places, ddof))
        case "median" | "first" | "last":
            pick = {"median": _median, "first": lambda x: x[0], "last": lambda x: x[-1]}[method]
            found = np.zeros(rows.shape[1:], rows.dtype)
            for column in np.ndindex(found.shape):
                values = rows[:, *column][kept[:, *column]]
                found[column] = pick(values) if len(values) else 0
            return found
        case "logsumexp":
            return _logsumexp(rows, kept)
    sign = 1 if "max" in method else -1
    best = sign * (sign * rows).max(0, where=kept, initial=-np.inf)
    if not method.startswith("arg") or not len(rows):
        return best
    return places[(kept & ((rows == best) | np.isnan(rows))).argmax(0)]
