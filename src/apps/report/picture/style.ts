const LIGHT = `color-scheme:light;--paper:#f6f7f9;--card:#fff;--ink:#1b2029;--soft:#59626f;--rule:#d5dae1;
--good:#17702f;--warn:#8a5a00;--bad:#c0202c;--accent:#1558c4;
--good-tint:#e3f5e7;--warn-tint:#fff3d1;--bad-tint:#fde8e9;--accent-tint:#d9e7fd`;
const DARK = `color-scheme:dark;--paper:#111419;--card:#1a1f27;--ink:#e6eaf0;--soft:#9ba6b4;--rule:#353d49;
--good:#5fd07f;--warn:#e8b84a;--bad:#ff8a8f;--accent:#7db2ff;
--good-tint:#14301d;--warn-tint:#362a0d;--bad-tint:#3d191c;--accent-tint:#1f3a63`;

/** The colours of every page and picture, and how shapes are drawn. An SVG file carries it too. */
export const PICTURE_STYLE = `
:root{${LIGHT}}
@media (prefers-color-scheme:dark){:root:not([data-theme=light]){${DARK}}}
:root[data-theme=dark]{${DARK}}
.good{--tone:var(--good);--tint:var(--good-tint)}
.warn{--tone:var(--warn);--tint:var(--warn-tint)}
.bad{--tone:var(--bad);--tint:var(--bad-tint)}
.busy{--tone:var(--accent);--tint:var(--accent-tint)}
.unknown{--tone:var(--soft);--tint:var(--paper)}
svg{font:13px system-ui,sans-serif}
svg text{fill:var(--ink)}
svg .ground{fill:var(--card)}
svg .heading{font-size:16px;font-weight:600}
svg .lead{font-weight:600}
svg .name{font-weight:600;text-anchor:middle}
svg .sub{font-size:12px;text-anchor:middle;fill:var(--soft)}
svg .box rect{fill:var(--tint,var(--card));stroke:var(--tone,var(--soft))}
svg .box.faint rect{stroke-dasharray:4 3}
svg .box.routed rect{stroke:var(--accent);stroke-width:2.5}
svg .line{fill:none;stroke:var(--tone,var(--soft));stroke-width:1.5}
svg .tip{fill:var(--tone,var(--soft))}
svg .skips .line{stroke-dasharray:7 4}
svg .skipRange .line{stroke-dasharray:2 3}
svg .band{fill:none;stroke:transparent;stroke-width:12;pointer-events:stroke}
svg .routed .band{stroke:var(--accent-tint)}
svg .routed .line{stroke-width:3}
svg .edge circle{fill:var(--tint);stroke:var(--tone)}
svg .edge text{fill:var(--tone);font-size:12px;font-weight:700;text-anchor:middle}
svg .threshold line{stroke:var(--warn);stroke-width:2;stroke-dasharray:8 5}
svg .threshold text{fill:var(--warn);font-weight:700}
svg .note:target text{font-weight:700;fill:var(--accent)}
`;
