"""The built API page: its code runs as copied, its formulas are typeset, its names are links."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

pytestmark = pytest.mark.deep
# An entry, and a name in it: where that name leads, or None if it must stay plain code.
LINKS = {
    ("linear.predict", "simulate"): "linear.simulate",
    ("twolayer.predict", "simulate"): "twolayer.simulate",
    ("linear.GaussianProblem", "Spectrum"): "Spectrum",
    ("linear.tune", "DataProblem.gaussian"): "linear.DataProblem.gaussian",
    ("twolayer.Plateau", "start"): "twolayer.Plateau.start",
    ("datasets.Table.feature_names", "features"): "datasets.Table.features",
    ("datasets.Images", "features.conv_ntk"): "features.conv_ntk",
    ("linear.advise", "features"): None,
    ("linear.SGD", "torch.optim.SGD"): None,
}
THEORY = """
    fit_power_law features.ntk linear.final_mse linear.max_learning_rate linear.predict linear.tune
    linear.upper_bound twolayer.OrderParameters twolayer.i2 twolayer.i3 twolayer.i4
    twolayer.measure_plateau twolayer.predict twolayer.simulate
"""


@pytest.fixture
def page(browser, site):
    page = browser.new_page(viewport={"width": 390, "height": 800})
    page.goto((site / "chapters/reference/api.html").as_uri())
    page.evaluate("MathJax.startup.promise.then(() => true)")
    yield page
    page.close()


def entry(page, name):
    return page.locator(f'[id="sgdcurves.{name}"] + dd')


def text_without(page, selector):
    return page.locator("article").first.evaluate(
        """(article, selector) => {
            const copy = article.cloneNode(true);
            copy.querySelectorAll(selector).forEach(node => node.remove());
            return copy.textContent;
        }""",
        selector,
    )


def fault_in(code, folder):
    """What goes wrong in a fresh Python. Each `print` ends in a comment with what it prints."""
    folder.mkdir()
    result = subprocess.run(
        [sys.executable, "-W", "error::RuntimeWarning", "-c", code],
        cwd=folder,
        env=os.environ | {"MPLBACKEND": "agg"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    promised = re.findall(r"^\s*print\(.*\)  # (.*)$", code, re.MULTILINE)
    if result.returncode or result.stdout.splitlines() != promised:
        return f"{code}\ngave\n{result.stdout}{result.stderr}"
    return None


def test_every_code_block_runs_as_copied_and_prints_what_it_shows(page, tmp_path):
    blocks = page.locator("article pre").all_inner_texts()
    offline = [code for code in blocks if "cifar10(" not in code]
    assert len(offline) == len(blocks) - 1 >= 30
    with ThreadPoolExecutor(2) as pool:
        faults = pool.map(fault_in, offline, [tmp_path / str(k) for k in range(len(offline))])
    assert not (report := "\n".join(filter(None, faults))), report


def test_formulas_are_typeset_and_fit_a_phone(page):
    assert entry(page, "linear.max_learning_rate").locator("div.math mjx-container").count() == 1
    assert page.locator("article .math:not(:has(mjx-container))").count() == 0
    assert page.locator("mjx-merror, [data-mjx-error], mjx-mtext[style*='red']").count() == 0
    prose = text_without(page, ".math, pre, .sig")
    assert not re.findall(r".*(?:[α-ωΑ-Ω²ᵀ√⟨^\\`$]|:math:|>>>).*", prose)
    too_wide = "all => all.filter(m => m.scrollWidth > m.clientWidth + 1).map(m => m.textContent)"
    assert page.locator("article div.math").evaluate_all(too_wide) == []


def test_names_lead_to_their_entries_and_arguments_do_not(page):
    for (name, text), target in LINKS.items():
        code = entry(page, name).locator("code").get_by_text(text, exact=True)
        found = code.evaluate_all("all => all.map(code => code.closest('a')?.hash ?? null)")
        assert set(found) == {target and f"#sgdcurves.{target}"}, (name, text)


def test_no_name_of_the_library_or_equation_of_a_paper_is_left_unlinked(page):
    code = page.locator("article code:not(a code)").all_inner_texts()
    dotted = r"(linear|twolayer|datasets|plot|[A-Z][a-z]\w*(?<!Axes))\.\w+"
    assert not [text for text in code if re.fullmatch(dotted, text)]
    assert not re.findall(r"\b(?:BP|YO)\s+\d+\b", text_without(page, "a"))


def test_entries_of_the_theory_lead_to_a_chapter(page):
    for name in THEORY.split():
        assert entry(page, name).locator("a[href^='../'] > .doc").count(), name
