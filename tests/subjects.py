"""Made-up people with several rows each, under headings that monge does not know."""

import numpy as np
import pandas as pd
from faker import Faker

# A heading, the locale of its names, and the rows for each name.
HEADINGS = [
    ("resident", "en_US", 6), ("payee", "en_GB", 3), ("applicant_name", "en_IN", 200), ("Kunde", "de_DE", 6),
    ("姓名", "zh_CN", 6), ("氏名", "ja_JP", 40), ("이름", "ko_KR", 12), ("Получатель", "ru_RU", 25),
    ("المستفيد", "ar_AA", 5), ("लाभार्थी", "hi_IN", 60), ("ผู้ป่วย", "th_TH", 8), ("Δικαιούχος", "el_GR", 30),
    ("מבוטח", "he_IL", 4), ("assuré", "fr_FR", 100), ("titular", "es_MX", 15), ("intestatario", "it_IT", 21),
    ("wnioskodawca", "pl_PL", 50), ("hasta", "tr_TR", 9), ("bệnh nhân", "vi_VN", 7), ("huurder", "nl_NL", 150),
    ("claimant", "yo_NG", 3), ("V17", "pt_BR", 80),
]  # fmt: skip
DIAGNOSES = ["asthma", "flu", "gout", "migraine", "anaemia"]


def drawn(count, locale="en_US", kind="name", seed=0):
    faker = Faker(locale)
    faker.seed_instance(seed)
    return list(dict.fromkeys(getattr(faker, kind)() for _ in range(5 * count)))[:count]


def visits(own, rows, seed=0):
    """Each subject's own cells in so many shuffled rows, with a pulse that varies."""
    random, own = np.random.default_rng(seed), pd.DataFrame(own)
    table = own.iloc[random.permutation(np.repeat(np.arange(len(own)), rows))].reset_index(drop=True)
    return table.assign(pulse=random.integers(55, 100, len(table)))


def patients(heading, names, rows):
    return visits({heading: names, "finding": np.resize(DIAGNOSES, len(names))}, rows)


def earners(count=100, seed=0):
    random = np.random.default_rng(seed)
    born = pd.Timestamp("1950") + pd.to_timedelta(random.choice(15_000, count, replace=False), "D")
    return {"born": born, "salary": random.integers(200_000, 990_000, count)}
