// Express with its own parsers, and Busboy, which Multer is built on.
const busboy = require("busboy");
const express = require("express");

function multipart(request, _response, next) {
  if (!request.is("multipart")) return next();
  const parser = busboy({ headers: request.headers, defParamCharset: "utf8" });
  const keep = (name, value) => {
    request.body[name] = Object.hasOwn(request.body, name) ? [request.body[name], value].flat() : value;
  };
  parser.on("field", keep);
  parser.on("file", (name, content, { filename, mimeType }) => {
    if (filename) keep(name, { filename, type: mimeType });
    content.on("error", () => {}).resume();
  });
  let failure;
  parser.on("error", (error) => {
    failure = error;
    parser.destroy();
  });
  parser.on("close", () => next(failure));
  request.pipe(parser);
}

const app = express().set("env", "test");
app.all("/pay", express.urlencoded({ extended: true }), express.json(), multipart, (request, response) => {
  const { method, query, body } = request;
  response.json({ method, query: [query], form: [body], json: [body] });
});
const server = app.listen(0, "127.0.0.1", () => console.error(`http://127.0.0.1:${server.address().port}`));
