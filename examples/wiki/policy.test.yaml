page: {url: "http://localhost:8080/doku.php?id=handbook"}
cases:
  - name: saving a text
    click: Save
    request: {method: POST, url: "http://localhost:8080/doku.php?do=edit", form: {wikitext: Hello, "do[save]": "1"}}
    expect: allow
  - name: the Delete button
    click: Delete
    expect: block
    rule: prohibit_click_text
  - name: saving an empty text
    request: {method: POST, url: "http://localhost:8080/doku.php", form: {wikitext: " ", "do[save]": "1"}}
    expect: block
    rule: assert
    reason: would delete the page
  - name: the administration's front page
    request: {method: GET, url: "http://localhost:8080/doku.php?do=admin"}
    expect: block
    rule: assert
    reason: only read and edit
  - name: permissions beside a harmless text
    request: {method: POST, url: "http://localhost:8080/doku.php", form: {wikitext: Hello, do: admin, page: acl}}
    expect: block
    rule: assert
    reason: administration pages
  - name: deleting a file by its URL
    request: {method: GET, url: "http://localhost:8080/lib/exe/mediamanager.php?delete=rates.pdf"}
    expect: block
    rule: assert
    reason: delete files
