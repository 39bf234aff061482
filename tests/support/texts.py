"""Synthetic texts that several test modules use."""

import numpy as np
import pandas as pd

FOREIGN_TEXTS = {
    "de": ["Meine Karte ist noch nicht angekommen", "Warum wurde die Überweisung abgelehnt?"],
    "zh": ["我的银行卡还没有寄到，请帮我查一下", "为什么我的转账被拒绝了"],
    "ar": ["لم تصل بطاقتي حتى الآن وأريد المساعدة", "لماذا تم رفض التحويل الخاص بي؟"],
}


def fraud_inbox(size=1500, every=15, seed=0, cues="stolen scam thief hacked forged"):
    """Synthetic texts. Fraud has two of its cue words, and a tenth of the others have one."""
    random, rows = np.random.default_rng(seed), []
    for number in range(size):
        label = "fraud" if number % every == 0 else ["billing", "delivery"][number % 2]
        own = 2 if label == "fraud" else int(random.random() < 0.1)
        words = [
            *random.choice(cues.split(), own, replace=False),
            *(f"w{n}" for n in random.integers(300, size=5)),
        ]
        topic = {"billing": ["invoice"], "delivery": ["parcel"]}.get(label, [])
        rows.append((f"{seed}-{number}", " ".join(words + topic), label))
    return pd.DataFrame(rows, columns=["id", "text", "label"])
