"""Join the groups that are a known camera's photos, all edited alike."""

from functools import partial
from math import ceil

from cgap.clustering.clusters import Clustering
from cgap.clustering.membership import is_established, may_join, merge, with_view
from cgap.index.edits import Edit, Effort, Hints, edited_copies
from cgap.matching.decision import decide
from cgap.matching.fingerprint import Fingerprint
from cgap.matching.thresholds import raised

# Most groups are just other cameras.
SHARE_OF_THE_BUDGET = 0.25


def link_edited_groups(clustering: Clustering, effort: Effort) -> dict[Fingerprint, list[Edit]]:
    """Returns the edits that were sought for each group, and need not be for its photos."""
    groups = [one for one in clustering.fingerprints if len(one.counted) > 1 and not one.references]
    effort = effort._replace(budget=ceil(effort.budget * SHARE_OF_THE_BUDGET))
    search = effort.search((group.frame for group in groups), _cameras(clustering))
    sought = {group: list(search.edits(group.frame)) for group in groups}
    for group in sorted(groups, key=lambda one: -one.size):
        if group in clustering.fingerprints:
            _link(clustering, group, sought[group])
    # Each photo drifts in its own way.
    return {group: [e for e in edits if e != Edit.DRIFT] for group, edits in sought.items()}


def _link(clustering: Clustering, group: Fingerprint, edits: list[Edit]) -> None:
    threshold, cameras = clustering.threshold, _cameras(clustering)
    # A reference that nothing links to may be the one that has drifted.
    hints = Hints([c for c in cameras if c.frame == group.frame and not is_established(c)])
    for camera, found in edited_copies(group, cameras, edits, partial(raised, threshold), hints):
        if may_join(group, camera, found, threshold):
            clustering.round += 1
            merged = merge(group, camera, found, clustering.round)
            clustering.exchange([group, camera], [with_view(merged, found)])
            return
        if decide(found, threshold).is_match:
            # It may not become part of the fingerprint, but each of its photos can still match.
            clustering.exchange([camera], [with_view(camera, found)])
            return


def _cameras(clustering: Clustering) -> list[Fingerprint]:
    return [one for one in clustering.fingerprints if one.references]
