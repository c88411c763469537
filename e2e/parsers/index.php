<?php
// PHP's own parsing, and Symfony's front script and method override.
require 'Symfony/Component/HttpFoundation/autoload.php';

use Symfony\Component\HttpFoundation\Request;

Request::enableHttpMethodParameterOverride();
$request = Request::createFromGlobals();
if (rawurldecode($request->getPathInfo()) !== '/pay') {
    http_response_code(404);
    exit;
}
$files = array_map(fn ($file) => ['filename' => $file['name'], 'type' => $file['type']], $_FILES);
echo json_encode([
    'method' => $request->getMethod(),
    'query' => [$_GET, $_REQUEST],
    'form' => [$files + $_POST, $files + $_REQUEST],
    'json' => [json_decode($request->getContent(), true)],
], JSON_INVALID_UTF8_SUBSTITUTE);
