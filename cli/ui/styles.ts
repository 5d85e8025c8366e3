export const STYLES = `
:root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --ink: #1c2330; --quiet: #5b6675; --rule: #dde1e7;
  --green: #1a7f45; --yellow: #a86a00; --red: #c62f2f; --blue: #2563c9; --purple: #8a3fd1; --grey: #8791a0; }
@media (prefers-color-scheme: dark) {
  :root { --page: #11151c; --card: #1a202a; --ink: #e5e9f0; --quiet: #9aa5b5; --rule: #303947;
    --green: #4cc483; --yellow: #e8b339; --red: #f47474; --blue: #6ea3f7; --purple: #c292f5; }
}
.green { --tone: var(--green); } .yellow { --tone: var(--yellow); } .red, .gap { --tone: var(--red); }
.blue { --tone: var(--blue); } .purple { --tone: var(--purple); } .grey, .wait { --tone: var(--grey); }
body { margin: 0 auto; max-width: 1120px; padding: 20px; background: var(--page); color: var(--ink); font: 14px/1.45 system-ui, sans-serif; overflow-wrap: anywhere; }
header { display: flex; flex-wrap: wrap; gap: 4px 16px; align-items: baseline; justify-content: space-between; }
h1 { margin: 0; font-size: 22px; } h2 { margin: 0 0 8px; font-size: 15px; } p { margin: 6px 0; }
section, .lights li { background: var(--card); border: 1px solid var(--rule); border-radius: 8px; padding: 12px 16px; }
section { margin-top: 12px; }
.quiet, .legend, .axis, th { color: var(--quiet); fill: var(--quiet); font-size: 12px; font-weight: normal; }
.banner { margin-top: 12px; padding: 10px 16px; border-radius: 8px; background: #b3261e; color: #fff; }
.lights { display: grid; grid-template-columns: repeat(auto-fit, minmax(230px, 1fr)); gap: 12px; margin: 12px 0 0; padding: 0; }
.lights li { display: grid; grid-template-columns: 30px 1fr; align-content: start; }
.lights li > * { font-size: 13px; }
.lights strong::first-letter { text-transform: uppercase; }
.lamp { grid-row: span 2; width: 18px; height: 18px; border-radius: 50%; background: var(--tone); }
.faded .lamp { background: none; box-shadow: inset 0 0 0 2px var(--tone); }
.badge { padding: 1px 8px; border-radius: 10px; font-size: 12px; font-weight: 600; color: var(--tone); background: color-mix(in srgb, var(--tone) 12%, transparent); }
.plain { margin: 0; padding: 0; list-style: none; } .plain li + li { margin-top: 8px; }
pre, code { font: 12px/1.45 ui-monospace, monospace; } pre { margin: 6px 0; white-space: pre-wrap; }
.command { padding: 2px 6px; border-radius: 4px; background: var(--page); user-select: all; }
.scroll { overflow: auto; max-height: 640px; }
table { width: 100%; border-collapse: collapse; overflow-wrap: break-word; } th { text-align: left; } td code { overflow-wrap: anywhere; }
th, td { padding: 4px 16px 4px 0; vertical-align: top; } td { border-top: 1px solid var(--rule); }
.lanes { display: grid; grid-template-columns: minmax(90px, 200px) minmax(100px, 1fr) 76px; gap: 6px 12px; align-items: center; }
.lanes svg { width: 100%; background: var(--page); border-radius: 3px; }
.axis { display: flex; justify-content: space-between; gap: 12px; }
.key { display: inline-block; width: 12px; height: 8px; margin: 0 4px 0 12px; background: var(--tone); }
.key.gap, rect.gap { opacity: 0.18; } .bar, rect.gap { fill: var(--tone); }
.line { fill: none; stroke: var(--tone); stroke-width: 1.5; stroke-linecap: round; vector-effect: non-scaling-stroke; }
.edge { fill: none; stroke: var(--grey); }
.node { fill: var(--ink); font-size: 13px; } .node rect { fill: color-mix(in srgb, var(--tone) 12%, var(--card)); stroke: var(--tone); }
.charts { display: grid; grid-template-columns: repeat(auto-fit, minmax(280px, 1fr)); gap: 16px; } figure { margin: 0; overflow: auto; }
`;
