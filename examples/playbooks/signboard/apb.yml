version: "1.0"
name: signboard-apb
description: A web page with one line of text. Each binding is entered in a list of readers.
bindable: true
async: required
plans:
  - name: default
    description: One web server
    free: true
    parameters:
      - { name: text, title: The line to show, type: string, default: Hello, max_length: 200 }
