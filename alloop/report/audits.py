"""What an audit found, in the same words wherever it is shown."""

from alloop.results import AuditFinding
from alloop.wording import count


def finding_in_words(finding: AuditFinding) -> str:
    audit = f"audit of {'a file' if finding.of == 'file' else 'the unlabeled pool'} (round {finding.round})"
    missing = finding.asked - finding.answered
    rest = f" No usable answer has come for the other {missing:,}." if missing else ""
    if finding.wrong is None:
        return (
            f"The {audit} has {count(finding.answered, 'answer')}. "
            f"`alloop retrain` compares the model with them.{rest}"
        )
    return (
        f"In the {audit}, the model got {finding.wrong:,} of {count(finding.answered, 'item')} wrong: "
        f"{1 - finding.wrong / finding.answered:.1%} right "
        f"(95% interval {finding.low:.0%} to {finding.high:.0%}).{rest}"
    )
