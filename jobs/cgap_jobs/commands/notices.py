"""What a command says about a case that an earlier detector judged."""

import sys

IN_MEMORY = "Its cameras are measured again for this command; run `cgap triage` to renew the case."
ON_DISK = "It is judged again first, and its earlier results stay in runs/."


def tell_if_outdated(case: str, consequence: str = IN_MEMORY) -> None:
    from cgap_jobs.case.folder import Case

    if not Case.open(case).is_current:
        notice = "cgap: an earlier detector judged this case, and its matches may be false."
        print(notice, consequence, file=sys.stderr)
