"""Turns a download into text that a model can read."""

import contextlib
import re
import warnings
from urllib.parse import urljoin

import webencodings

from ptc_runtime.errors import ToolError
from ptc_runtime.web.fetcher import Download

_TEXTUAL = re.compile(r"^text/|[/+](json|ndjson|x-ndjson|xml|yaml|x-yaml|toml|javascript|csv|x-sh)$")
_HTML = ("text/html", "application/xhtml+xml")
_UNSEEN = ("script", "style", "template", "svg", "title")


def page_text(download: Download, raw: bool) -> str:
    if download.media_type in _HTML and not raw:
        return _markdown(download)
    text: str = webencodings.decode(download.body, webencodings.lookup(download.charset or "") or "utf-8")[0]
    unlabelled = download.media_type in ("", "application/octet-stream") and not re.search(
        "[\0\ufffd]", text[:4096]
    )
    if not (unlabelled or download.media_type in _HTML or _TEXTUAL.search(download.media_type)):
        raise ToolError(f"{download.url} is {download.media_type or 'binary'}, not text")
    return text


def _markdown(download: Download) -> str:
    import bs4
    from markdownify import MarkdownConverter

    warnings.filterwarnings("ignore", category=bs4.UnusualUsageWarning)
    soup = bs4.BeautifulSoup(download.body, "html.parser", from_encoding=download.charset)
    title = " ".join(soup.title.get_text().split()) if soup.title else ""
    for element in soup.find_all(_UNSEEN):
        element.extract()
    for tag, attribute in (("a", "href"), ("img", "src")):
        for element in soup.find_all(tag):
            link = str(element.attrs.pop(attribute, ""))
            if link and not link.startswith(("data:", "javascript:")):
                with contextlib.suppress(ValueError):
                    element[attribute] = urljoin(download.url, link)
    converter = MarkdownConverter(heading_style="atx", escape_underscores=False, escape_asterisks=False)
    try:
        text = converter.convert_soup(soup)
    except RecursionError:
        # Hundreds of unclosed tags nest too deeply for Markdown, but the words are still there.
        text = soup.get_text("\n", strip=True)
    return f"{title}\n\n{text.strip()}".strip()
