"""Works out which lists to read, for whom and over what times, and reads them side by side."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Awaitable, Iterator, Sequence
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from ..instants import Spans, without
from ..tasks import together
from .feed import Feed, Run, Source, Taker, gaps
from .model import Listing
from .scope import Place, Scope, resolve
from .stream import BuiltInStream

if TYPE_CHECKING:
    from ..tap import TapGitLab


async def read_built_in(tap: TapGitLab, streams: Sequence[BuiltInStream]) -> None:
    """Read these streams."""
    if not streams:
        return
    run, settings = Run(tap), tap.settings.built_in
    takers: dict[Listing, list[Taker]] = defaultdict(list)
    for stream in streams:
        host = str(urlsplit(settings.api_url).hostname)
        run.output.bookmarks.begin(stream.name, host, afresh=not stream.resumes)
        for listing, make_taker in stream.spec.sources.items():
            takers[listing].append(make_taker(run, stream, listing))
    scope = await resolve(run, settings, takers)
    sources = [Source(run, listing, each) for listing, each in takers.items()]
    # The widest lists start first, so that they do not finish last.
    sources.sort(key=lambda source: source.listing.tree_params is None)
    await together((job for s in sources for job in _jobs(s, scope)), 2 * run.concurrency)


def _jobs(source: Source, scope: Scope) -> Iterator[Awaitable[object]]:
    listing = source.listing
    if listing.over == "site":
        yield Feed(source, listing.path, "the site", ()).read_or_skip()
    if listing.over not in {"project", "group"}:
        return
    by_root: dict[int | None, list[Place]] = defaultdict(list)
    for place in (scope.projects if listing.over == "project" else scope.groups).values():
        if listing.feature in place.disabled:
            _feed(source, place).skip(f"the {listing.feature} feature is off")
        elif listing.time and place.importing:
            # An import adds rows with old times, which a bookmark would pass over.
            _feed(source, place).skip("the project is still being imported")
        else:
            by_root[place.root if listing.tree_params else None].append(place)
    for root, places in by_root.items():
        for taker in source.takers:
            taker.prepare([place.id for place in places])
        if root is None:
            yield from (_feed(source, p, gaps(source, p.id)).read_or_skip() for p in places)
        else:
            yield _read_tree(source, scope.groups[root], places)


def _feed(source: Source, place: Place, spans: Spans = ()) -> Feed:
    over = source.listing.over
    path = f"{over}s/{place.id}/{source.listing.path}"
    return Feed(source, path, place.path, [place.id], {f"{over}_id": place.id}, spans=spans)


async def _read_tree(source: Source, root: Place, places: list[Place]) -> None:
    """One list for what most owners lack, after one each for those that lack more."""
    lacking = {place: gaps(source, place.id) for place in places}
    common = Counter(lacking.values()).most_common(1)[0][0]
    behind = (
        _feed(source, place, extra).read_or_skip()
        for place, spans in lacking.items()
        if (extra := without(spans, common))
    )
    await together(behind, source.run.concurrency)
    listing, owners = source.listing, [place.id for place in places]
    path, params = f"groups/{root.id}/{listing.path}", listing.tree_params or {}
    await Feed(source, path, root.path, owners, params=params, spans=common).read_or_skip()
