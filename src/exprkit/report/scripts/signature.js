// The heatmap of the signature's genes.

import { data } from "exprkit/embedded.js";
import { chooseOnClick } from "exprkit/explorer.js";
import { Figure } from "exprkit/figure.js";
import { describeHeatmap } from "exprkit/heatmap.js";

const { genes, classes } = data.sections.select_genes;
new Figure(
  document.getElementById("signature-heatmap"),
  ({ width }) => describeHeatmap(genes, classes, width),
  chooseOnClick,
);
