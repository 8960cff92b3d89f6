version: 1
description: Enter one order into the Orders form
steps:
  - ui_set_value: {window: Orders, target: "textbox:Order no", value: "{{ order_no }}"}
  - ui_set_value: {window: Orders, target: "textbox:Customer", value: "{{ customer }}"}
    fallbacks: ["textbox:Client"]
  - ui_set_value: {window: Orders, target: "textbox:Product", value: "{{ product }}"}
  - ui_set_value: {window: Orders, target: "spinbutton:Quantity", value: "{{ quantity }}"}
  - ui_select: {window: Orders, target: "combobox:Country", value: "{{ country }}"}
  - ui_check: {window: Orders, target: "checkbox:Urgent", checked: "{{ urgent }}"}
  - ui_click: {window: Orders, target: "button:Save"}
    expect: {text: "Saved {{ order_no }}"}
