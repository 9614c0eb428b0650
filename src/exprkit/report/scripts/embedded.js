// Unpacks what the page carries compressed: the two libraries and the study's data.

const ARRAYS = { uint8: Uint8Array, uint16: Uint16Array, int32: Int32Array, float32: Float32Array };

function bytes(base64) {
  const text = atob(base64);
  const result = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) result[i] = text.charCodeAt(i);
  return result;
}

function unpack(name) {
  const packed = new Blob([bytes(document.getElementById(`packed-${name}`).textContent)]);
  return new Response(packed.stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

async function library(name) {
  return import(URL.createObjectURL(new Blob([await unpack(name)], { type: "text/javascript" })));
}

function withArrays(key, value) {
  return value?.packedAs ? new ARRAYS[value.packedAs](bytes(value.base64).buffer) : value;
}

const [text, tables] = await Promise.all([unpack("data"), library("datatables"), library("plotly")]);

export const data = JSON.parse(text, withArrays);
export const DataTable = tables.jQuery.fn.dataTable;
export const Plotly = window.Plotly;
