"""A made-up table with numbers, categories, dates and gaps that depend on each other."""

import numpy as np
import pandas as pd


def people(n, seed):
    random = np.random.default_rng(seed)
    age = random.integers(18, 80, n)
    job = np.where(age > 65, "retired", random.choice(["clerk", "nurse", "driver"], n, p=[0.5, 0.3, 0.2]))
    height = random.normal(170, 10, n)
    return pd.DataFrame(
        {
            "age": age,
            "job": job,
            "height": height,
            "weight": 0.8 * height - 60 + 0.1 * age + random.normal(0, 5, n),
            "reach": height + random.normal(0, 6, n),
            "income": np.where(random.random(n) < 0.1, np.nan, random.lognormal(3, 0.5, n)),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 900, n), "D"),
            "member": random.random(n) < 0.4,
        }
    )
