import { html } from './html-template.js';

export const EVIDENCE_STYLE = html`<style>
  body {
    font:
      15px/1.5 system-ui,
      sans-serif;
    color: #1b1f24;
    background: #fff;
    max-width: 54rem;
    margin: 2rem auto;
    padding: 0 1rem;
    overflow-wrap: anywhere;
  }
  h1 {
    font-size: 1.8rem;
    margin: 0;
  }
  h2 {
    font-size: 1.2rem;
    margin-top: 2.2rem;
    border-bottom: 1px solid #d0d7de;
    break-after: avoid;
  }
  h3 {
    font-size: 1rem;
    margin: 0;
    padding: 0.5rem 0.8rem;
    background: #f3f5f7;
    break-after: avoid;
  }
  .quiet,
  dt,
  th {
    color: #57606a;
  }
  article,
  .summary {
    border: 1px solid #d0d7de;
    border-radius: 6px;
    margin: 1rem 0;
    overflow: hidden;
    break-inside: avoid;
  }
  .summary {
    padding: 0.2rem 1rem;
  }
  .has-gaps {
    border-left: 5px solid #b3261e;
  }
  dl {
    display: grid;
    grid-template-columns: 7rem 1fr;
    gap: 0.4rem 1rem;
    margin: 0.8rem;
  }
  dd {
    margin: 0;
  }
  dd p {
    margin: 0;
    white-space: pre-wrap;
    unicode-bidi: plaintext;
  }
  dd.Gaps {
    color: #b3261e;
    font-weight: 600;
  }
  table {
    border-collapse: collapse;
    width: 100%;
    font-size: 0.87rem;
  }
  th,
  td {
    text-align: left;
    vertical-align: top;
    padding: 0.25rem 0.8rem 0.25rem 0;
    border-bottom: 1px solid #e6e9ed;
  }
  th,
  td:nth-child(-n + 3) {
    overflow-wrap: normal;
  }
  code {
    font-size: 0.85rem;
  }
  @media (max-width: 30rem) {
    dl {
      grid-template-columns: 1fr;
    }
  }
  @media print {
    body {
      margin: 0;
      max-width: none;
      font-size: 10.5pt;
    }
  }
</style>`;
