"""A script that turns Vega-Lite into PDF and PNG files. ``figures.py`` runs it.

Its input is a JSON list. Each item has a path without a suffix, a specification and a width in
inches. It imports nothing of s3geom, so that it starts quickly.
"""

import json
import re
import sys
from pathlib import Path

DPI = 300
_POINTS_PER_INCH = 72
_SIZE = re.compile(r'width="([\d.]+)" height="([\d.]+)"')
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def main() -> None:
    """Write each figure of standard input."""
    import vl_convert

    if sys.platform == "linux":
        import resource

        # vl-convert reserves far more addresses than it uses, so take all that are allowed.
        _, allowed = resource.getrlimit(resource.RLIMIT_AS)
        resource.setrlimit(resource.RLIMIT_AS, (allowed, allowed))
    for path, spec, inches in json.load(sys.stdin):
        text = _NOT_XML.sub(" ", json.dumps(spec, ensure_ascii=False))
        svg = _NOT_XML.sub(" ", vl_convert.vegalite_to_svg(text))
        svg = _resized(svg, inches * _POINTS_PER_INCH)
        Path(f"{path}.pdf").write_bytes(vl_convert.svg_to_pdf(svg))
        Path(f"{path}.png").write_bytes(vl_convert.svg_to_png(svg, ppi=DPI))


def _resized(svg: str, width: float) -> str:
    def size(old: re.Match[str]) -> str:
        return f'width="{width}" height="{width * float(old[2]) / float(old[1])}"'

    return _SIZE.sub(size, svg, count=1)


if __name__ == "__main__":
    main()
