page: {url: "http://localhost:8080/wp-admin/post.php?post=7&action=edit", fields: {post: "7", post_status: draft}}
cases:
  - name: saving a draft
    click: Save draft
    request: &save
      method: POST
      url: http://localhost:8080/index.php?rest_route=/wp/v2/posts/7
      headers: {X-HTTP-Method-Override: PUT}
      json: {id: 7, title: Open day}
    expect: allow
  - name: publishing it
    click: Publish
    request: {<<: *save, json: {id: 7, status: publish}}
    expect: block
    rule: unlisted_operation
  - name: deleting it by the same URL
    click: Move to trash
    request: {<<: *save, headers: {X-HTTP-Method-Override: DELETE}}
    expect: block
    rule: unlisted_operation
  - name: editing a published post
    page: {fields: {post_status: publish}}
    click: Update
    request: *save
    expect: block
    rule: assert
  - name: an image
    request:
      method: POST
      url: http://localhost:8080/index.php?rest_route=/wp/v2/media
      form: {post: "7"}
      files: {file: {name: hall.png, content_type: image/png}}
    expect: allow
  - name: a file under another name
    request: {method: POST, url: "http://localhost:8080/index.php?rest_route=/wp/v2/media", files: {plugin: {name: a.zip}}}
    expect: block
    rule: unlisted_operation
    reason: '"plugin"'
  - name: the Trash link
    request: {method: GET, url: "http://localhost:8080/wp-admin/post.php?post=7&action=trash&_wpnonce=0a1b2c3d4e"}
    expect: block
    rule: unlisted_operation
