// Making elements. A string only ever becomes a text node or an attribute's value, never markup.

/** h(tag, attributes?, ...children). Attributes and children that are null or false are left out. */
export function h(tag, ...rest) {
  return filled(document.createElement(tag), rest);
}

export function svg(tag, ...rest) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), rest);
}

export function setChildren(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isGiven));
}

function filled(element, rest) {
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (isGiven(value)) element.setAttribute(name, value === true ? "" : value);
  }
  setChildren(element, rest);
  return element;
}

function isGiven(value) {
  return value != null && value !== false;
}
