"""Detection of the numbers that encode a missing value."""

import numpy as np

from cervirisk.tables.spellings import MISSING_CODES

SURVEY_CODES = (7, 8, 77, 88, 97, 98, 777, 997, 7777, 8888, 9997, 9998, 77777, 88888, 99997, 99998)
"""The codes of surveys for "refused" and "don't know". They are codes only if repeated, or beside a 9, 99 or 999."""


def detect_missing_codes(values: np.ndarray) -> list[float]:
    """Return the conventional missing-value codes that lie too far from the other `values` to be data.

    A code in `MISSING_CODES` is returned even if it does not occur. All candidates are set aside first, so that
    one code does not hide another.

    >>> [code for code in detect_missing_codes(np.array([1, 2, 3, 4, 77, 77, 99])) if 0 < code < 99.5]
    [77.0, 99.0]
    """
    distinct_values, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    count_by_code = {
        code: int(counts[distinct_values == code].sum())
        for code in np.intersect1d(distinct_values, SURVEY_CODES)
    }
    is_data = ~np.isin(distinct_values, MISSING_CODES)
    is_certain_data = is_data & ~np.isin(distinct_values, SURVEY_CODES)
    survey_codes = []
    if is_certain_data.any():
        for code, count in sorted(count_by_code.items()):
            is_corroborated = count >= 2 or 10 ** len(f"{code:g}") - 1 in distinct_values
            is_below = is_certain_data | (is_data & (distinct_values < code))
            if is_corroborated and _is_survey_code(code, distinct_values[is_below], counts[is_below].sum()):
                survey_codes.append(float(code))
                is_data &= distinct_values != code
    if not is_data.any():
        return []
    survey_codes += _find_scale_codes(distinct_values, counts)
    data_values, data_count = distinct_values[is_data], int(counts[is_data].sum())
    outliers = [float(code) for code in MISSING_CODES if _is_outlier(code, data_values, data_count)]
    return sorted({*survey_codes, *outliers})


def _find_scale_codes(distinct_values: np.ndarray, counts: np.ndarray) -> list[float]:
    """Return 7, 8 and 9 if they follow a scale such as 1 to 5 that ends abruptly. A count would tail off."""
    is_code = np.isin(distinct_values, (7, 8, 9))
    scale, scale_counts = distinct_values[~is_code], counts[~is_code]
    is_scale = 3 <= len(scale) <= 6 and scale[0] in (0, 1) and scale[-1] <= 5 and (np.diff(scale) == 1).all()
    if not is_scale or scale_counts[-1] < max(30, 0.05 * counts.sum()):
        return []
    return distinct_values[is_code].astype(float).tolist()


def _is_survey_code(code: float, data_values: np.ndarray, data_count: int) -> bool:
    if code < 10:
        return data_count >= 20 and _is_outlier(9, data_values, data_count)
    # 77, 88 and 99 are one family, so 77 needs only half the distance if 99 would be a code.
    family_code = 10 ** len(f"{code:g}") - 1
    is_separated = code >= 1.5 * data_values.max()
    return bool(is_separated and data_count >= 3 and _is_outlier(family_code, data_values, data_count))


def _is_outlier(code: float, data_values: np.ndarray, data_count: int) -> bool:
    minimum, maximum = data_values[0], data_values[-1]
    if code < 0:
        # -1 is a level in a column of -1, 0 and 1, but a code in a column of counts or measurements.
        is_level = code == -1 and maximum <= 1
        return (minimum >= 0 and not is_level) or (code < -9 and code <= 3 * minimum < 0)
    if code == 9:
        return bool(np.isin(data_values, (0, 1, 2)).all())
    if code >= 3 * max(maximum, 1):
        return True
    return maximum > minimum and code > maximum + 1.5 * (maximum - minimum) and data_count >= 30
