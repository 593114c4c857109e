// The page's style sheet and script.
#pragma once

namespace readshim {

inline constexpr const char* kPageStyle = R"css(
:root{color-scheme:light dark;--page:#fff;--panel:#f3f5f8;--ink:#1a2230;--soft:#586374;--line:#d5dae2;
--main:#2563c9;--second:#8a94a6;--warn:#b26a00;--bad:#c22f2f;--flame:#ffd9a8;--flame2:#ffc38a}
@media(prefers-color-scheme:dark){:root{--page:#12161d;--panel:#1c222c;--ink:#e4e8ef;--soft:#9aa5b6;--line:#333c4a;
--main:#6aa5ff;--second:#76829a;--warn:#f0b04a;--bad:#ff7b72;--flame:#6b4a22;--flame2:#7d4a26}}
body{margin:0;background:var(--page);color:var(--ink);font:15px/1.5 system-ui,sans-serif}
main{max-width:1080px;margin:auto;padding:20px 20px 60px}
h1{font-size:22px;margin:0}h2{font-size:17px;margin:30px 0 8px;border-bottom:1px solid var(--line);overflow-wrap:anywhere}
p,dd,figcaption,.finding{overflow-wrap:anywhere}
pre{margin:6px 0;padding:7px 10px;background:var(--panel);border-radius:5px;font-size:13px;white-space:pre-wrap;overflow-wrap:anywhere}
.verdict{font-size:18px;font-weight:600}
.finding{margin:10px 0;padding-left:12px;border-left:4px solid var(--main)}
.finding.warning{border-color:var(--warn)}.finding.error{border-color:var(--bad)}
dl{display:grid;grid-template-columns:max-content 1fr;gap:2px 18px}dt{color:var(--soft)}dd{margin:0}
.scroll{overflow:auto;max-height:720px}
table{border-collapse:collapse;width:100%;font-size:13px;font-variant-numeric:tabular-nums}
th,td{padding:4px 7px;text-align:left;border-bottom:1px solid var(--line);white-space:pre;vertical-align:top}
th{position:sticky;top:0;background:var(--panel)}.n{text-align:right}
td.long{white-space:pre-wrap;overflow-wrap:anywhere;min-width:200px}
th button{all:unset;cursor:pointer}th button:focus-visible{outline:2px solid var(--main)}
th[aria-sort=ascending] button::after{content:" \25B2"}th[aria-sort=descending] button::after{content:" \25BC"}
figure{margin:16px 0;overflow-x:auto}figcaption{font-weight:600;font-size:14px}
svg{width:100%;min-width:680px;display:block}svg text{font-size:12px;fill:var(--soft)}
.grid{stroke:var(--line)}.panel{fill:var(--panel)}.main{fill:var(--main)}.second{fill:var(--second)}
.dot{fill:var(--main);opacity:.35}.range{stroke:var(--ink);stroke-width:2;fill:none}.centre{fill:var(--ink)}
.reference{stroke:var(--soft);stroke-dasharray:4 3}.curve{stroke:var(--main);stroke-width:2;fill:none}
.line1{--main:var(--warn)}.line2{--main:#1a9a6c}.line3{--main:#b45fd0}.line4{--main:var(--bad)}.line5{--main:var(--second)}
.flame rect{fill:var(--flame);stroke:var(--page)}.flame.odd rect{fill:var(--flame2)}svg .flame text{fill:var(--ink);pointer-events:none}
)css";

inline constexpr const char* kPageScript = R"js(
for (const table of document.querySelectorAll('table.sortable')) {
  const titles = [...table.tHead.rows[0].cells];
  titles.forEach((title, column) => title.addEventListener('click', () => {
    const numeric = title.classList.contains('n');
    const was = title.getAttribute('aria-sort');
    const descending = was ? was === 'ascending' : numeric;
    titles.forEach(other => other.removeAttribute('aria-sort'));
    title.setAttribute('aria-sort', descending ? 'descending' : 'ascending');
    const key = row => numeric ? Number(row.cells[column].dataset.v ?? -1) : row.cells[column].textContent;
    const order = (a, b) => (key(a) < key(b) ? -1 : key(a) > key(b) ? 1 : 0) * (descending ? -1 : 1);
    table.tBodies[0].append(...[...table.tBodies[0].rows].sort(order));
  }));
}
)js";

}  // namespace readshim
