import sys

from egraph_backend.support import progress
from egraph_backend.support.html import render
from egraph_backend.support.tables import table


def test_a_table_keeps_text_as_text():
    rows = [("[red]a[/]", "007", ""), ("b\nc", 12345, "{x}")]
    assert table(rows, "< >6 <") == ["[red]a[/]     007", "b\\nc        12345  {x}"]


def test_a_template_escapes_without_being_asked(tmp_path):
    (tmp_path / "t.html").write_text('<p title="{{ name }}">')
    assert render(tmp_path / "t.html", name='"<{{ 1 }}\udcff') == '<p title="&#34;&lt;{{ 1 }}\\udcff">'


def test_only_a_terminal_gets_a_bar_and_a_log_gets_lines_on_request(capsys, monkeypatch):
    def shown(**flags):
        assert list(progress.with_progress("ab", 2, **flags)) == ["a", "b"]
        return capsys.readouterr().err

    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LOG_LINES", 0)
    assert shown() == ""
    assert shown(logged=True).startswith("1 of 2, about ")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "2/2" in shown()
