#include "tasks/jinja/parser.h"

#include <algorithm>

#include "tasks/common/failure.h"
#include "tasks/common/json.h"
#include "tasks/common/utf8.h"
#include "tasks/jinja/lexer.h"

namespace preheat::tasks::jinja {
namespace {

using Spellings = std::initializer_list<std::string_view>;

// These keep the recursion of parsing and of rendering within a small stack.
constexpr int kMaxNesting = 40;
constexpr int kMaxTreeDepth = 128;

class Parser {
 public:
  explicit Parser(std::string_view source) : tokens_(Lex(source)) {}

  // Parses statements up to a tag whose first word is among `ends`, and stops at that word. Without any, it parses to
  // the end of the template.
  Node Block(Spellings ends) {
    Enter();
    Node block = Make(Syntax::kBlock);
    while (ends.size() > 0 || next().kind != Token::Kind::kEnd) {
      if (next().kind == Token::Kind::kText) {
        Add(block, Make(Syntax::kOutput, "", Literal(Text(Take().text))));
      } else if (Accept(Token::Kind::kOutputStart)) {
        Add(block, Make(Syntax::kOutput, "", Tuple()));
        EndTag();
      } else {
        if (!Accept(Token::Kind::kTagStart)) Expected(*(ends.end() - 1));
        if (Sees(ends)) break;
        Add(block, Statement());
        EndTag();
      }
    }
    --nesting_;
    return block;
  }

 private:
  // ---- Tokens and nodes ----

  const Token& next() const { return tokens_[position_]; }
  const Token& Take() { return tokens_[next().kind != Token::Kind::kEnd ? position_++ : position_]; }
  bool Sees(Spellings spellings, size_t ahead = 0) const {
    const Token& token = tokens_[std::min(position_ + ahead, tokens_.size() - 1)];
    return (token.kind == Token::Kind::kName || token.kind == Token::Kind::kSymbol) &&
           std::find(spellings.begin(), spellings.end(), token.text) != spellings.end();
  }
  bool Accept(std::string_view spelling) { return Sees({spelling}) && (Take(), true); }
  bool Accept(Token::Kind kind) { return next().kind == kind && (Take(), true); }

  [[noreturn]] void Expected(std::string_view what) const {
    RefuseFile("line ", next().line, ": expected ", what, ", but found ", Excerpt(next().text));
  }
  void Require(std::string_view spelling) {
    if (!Accept(spelling)) Expected(Excerpt(spelling));
  }
  void EndTag() {
    if (!Accept(Token::Kind::kTagEnd)) Expected("the end of the tag");
  }
  const std::string& Name() {
    if (next().kind != Token::Kind::kName) Expected("a name");
    return Take().text;
  }

  [[noreturn]] void TooDeep() const { RefuseFile("line ", next().line, ": it is nested too deeply"); }
  void Enter() {
    if (++nesting_ > kMaxNesting) TooDeep();
  }
  void Add(Node& parent, Node child) const {
    parent.depth = std::max(parent.depth, child.depth + 1);
    if (parent.depth > kMaxTreeDepth) TooDeep();
    parent.children.push_back(std::move(child));
  }
  template <typename... Children>
  Node Make(Syntax kind, std::string name = "", Children... children) const {
    Node node{kind, tokens_[position_ > 0 ? position_ - 1 : 0].line, 0, std::move(name), {}, {}};
    (Add(node, std::move(children)), ...);
    return node;
  }
  Node Literal(Value value = {}) const {
    Node node = Make(Syntax::kLiteral);
    node.literal = std::move(value);
    return node;
  }

  // Parses items with commas between them, and then `end`.
  template <typename ParseItem>
  void Items(std::string_view end, const ParseItem& parse_item) {
    while (!Sees({end})) {
      parse_item();
      if (!Accept(",")) break;
    }
    Require(end);
  }

  // ---- Statements. Each stops before the end of its last tag. ----

  Node Statement() {
    const std::string& word = Name();
    if (word == "if") return If();
    if (word == "for") return For();
    if (word == "set") return Set();
    if (word == "macro") return Macro();
    if (word == "break" || word == "continue") return Make(word == "break" ? Syntax::kBreak : Syntax::kContinue);
    if (word == "generation") return Make(Syntax::kOutput, "", Make(Syntax::kCapture, "", Body("endgeneration")));
    if (word == "filter") return Make(Syntax::kOutput, "", FilteredBody(true, "endfilter"));
    if (StartsWith(word, "end") || word == "else" || word == "elif")
      RefuseFile("line ", next().line, ": unexpected ", Excerpt(word));
    RefuseUnsupported("line ", next().line, ": Preheat does not have the tag ", Excerpt(word));
  }

  Node BlockAfterTag(Spellings ends) {
    Accept(":");
    EndTag();
    return Block(ends);
  }
  Node Body(std::string_view end) {
    Node body = BlockAfterTag({end});
    Require(end);
    return body;
  }

  // Parses filters, and then the body that is their operand.
  Node FilteredBody(bool starts_with_filter, std::string_view end) {
    std::vector<Node> filters;
    while (std::exchange(starts_with_filter, false) || Accept("|")) filters.push_back(Filter(Literal()));
    Node result = Make(Syntax::kCapture, "", Body(end));
    for (Node& filter : filters) {
      Node applied = Make(Syntax::kFilter, filter.name, std::move(result));
      for (size_t i = 1; i < filter.children.size(); ++i) Add(applied, std::move(filter.children[i]));
      result = std::move(applied);
    }
    return result;
  }

  Node If() {
    Node node = Make(Syntax::kIf);
    do {
      Add(node, Expression());
      Add(node, BlockAfterTag({"elif", "else", "endif"}));
    } while (Accept("elif"));
    if (Accept("else")) {
      Add(node, Literal(true));
      Add(node, BlockAfterTag({"endif"}));
    }
    Require("endif");
    return node;
  }

  Node For() {
    Node node = Make(Syntax::kFor, "", Target());
    Require("in");
    Add(node, Or());
    Add(node, Accept("if") ? Expression() : Literal(true));
    Add(node, BlockAfterTag({"else", "endfor"}));
    Add(node, Accept("else") ? BlockAfterTag({"endfor"}) : Make(Syntax::kBlock));
    Require("endfor");
    return node;
  }

  Node Set() {
    Node node = Make(Syntax::kSet, "", Target());
    Add(node, Accept("=") ? Tuple() : FilteredBody(false, "endset"));
    return node;
  }

  Node Macro() {
    Node node = Make(Syntax::kMacro, Name());
    std::vector<Node> parameters;
    Require("(");
    Items(")", [&] {
      const std::string& name = Name();
      parameters.push_back(Make(Syntax::kKeyword, name, Accept("=") ? Expression() : Literal()));
    });
    Add(node, Body("endmacro"));
    for (Node& parameter : parameters) Add(node, std::move(parameter));
    return node;
  }

  // Parses a name, a list of names, or a field of a namespace.
  Node Target() {
    const bool has_parentheses = Accept("(");
    Node target = Make(Syntax::kName, Name());
    if (Accept(".")) target = Make(Syntax::kIndex, "", std::move(target), Literal(Text(Name())));
    if (Sees({","})) target = Make(Syntax::kList, "", std::move(target));
    while (Accept(",")) Add(target, Make(Syntax::kName, Name()));
    if (has_parentheses) Require(")");
    return target;
  }

  // ---- Expressions, from the loosest binding to the tightest ----

  Node Tuple() {
    Node first = Expression();
    if (!Sees({","})) return first;
    Node list = Make(Syntax::kList, "", std::move(first));
    while (Accept(",") && !Sees({")"}) && next().kind != Token::Kind::kTagEnd) Add(list, Expression());
    return list;
  }

  Node Expression() {
    Enter();
    Node node = Or();
    while (Accept("if")) {
      node = Make(Syntax::kConditional, "", Or(), std::move(node));
      Add(node, Accept("else") ? Expression() : Literal());
    }
    --nesting_;
    return node;
  }

  Node Chain(Syntax kind, Spellings operators, Node (Parser::*operand)()) {
    Node node = (this->*operand)();
    while (Sees(operators)) {
      node = Make(kind, Take().text, std::move(node));
      Add(node, (this->*operand)());
    }
    return node;
  }
  Node Or() { return Chain(Syntax::kOr, {"or"}, &Parser::And); }
  Node And() { return Chain(Syntax::kAnd, {"and"}, &Parser::Not); }

  Node Not() {
    int count = 0;
    while (Accept("not")) ++count;
    Node node = Comparison();
    while (count-- > 0) node = Make(Syntax::kNot, "", std::move(node));
    return node;
  }

  // A comparison is a test with one argument, and a < b < c means a < b and b < c.
  Node Comparison() {
    Node node = Sum();
    Node left;
    for (bool is_first = true; Sees({"==", "!=", "<", "<=", ">", ">=", "in"}) || (Sees({"not"}) && Sees({"in"}, 1));
         is_first = false) {
      const bool is_negated = Accept("not");
      Node test = Make(Syntax::kTest, Take().text, is_first ? std::exchange(node, {}) : std::move(left));
      Add(test, Sum());
      left = Sees({"==", "!=", "<", "<=", ">", ">=", "in", "not"}) ? Repeated(test.children[1]) : Node();
      if (is_negated) test = Make(Syntax::kNot, "", std::move(test));
      node = is_first ? std::move(test) : Make(Syntax::kAnd, "", std::move(node), std::move(test));
    }
    return node;
  }

  // Copies of copies would grow without bound, so only a small operand may be the middle of a chain.
  Node Repeated(const Node& operand) const {
    if (operand.depth > 4) TooDeep();
    return operand;
  }

  Node Sum() { return Chain(Syntax::kBinary, {"+", "-"}, &Parser::Concatenation); }
  Node Concatenation() { return Chain(Syntax::kBinary, {"~"}, &Parser::Product); }
  Node Product() { return Chain(Syntax::kBinary, {"*", "/", "//", "%"}, &Parser::Power); }
  Node Power() { return Chain(Syntax::kBinary, {"**"}, &Parser::Filtered); }

  Node Filtered() {
    Node node = Sees({"-", "+"}) ? Make(Syntax::kBinary, Take().text, Literal(int64_t{0})) : Postfix();
    if (node.kind == Syntax::kBinary && node.children.size() == 1) Add(node, Postfix());
    while (Sees({"|", "is"})) node = Take().text == "|" ? Filter(std::move(node)) : Test(std::move(node));
    return node;
  }

  Node Filter(Node operand) {
    Node filter = Make(Syntax::kFilter, Name(), std::move(operand));
    if (Sees({"("})) Arguments(filter);
    return filter;
  }

  Node Test(Node operand) {
    const bool is_negated = Accept("not");
    Node test = Make(Syntax::kTest, Name(), std::move(operand));
    const bool sees_operand = next().kind == Token::Kind::kString || next().kind == Token::Kind::kNumber ||
                              Sees({"[", "{"}) ||
                              (next().kind == Token::Kind::kName && !Sees({"else", "or", "and", "if"}));
    if (Sees({"("})) {
      Arguments(test);
    } else if (sees_operand) {
      Add(test, Postfix());
    }
    return is_negated ? Make(Syntax::kNot, "", std::move(test)) : std::move(test);
  }

  void Arguments(Node& call) {
    Require("(");
    Items(")", [&] {
      if (Accept("**")) return Add(call, Make(Syntax::kKeyword, "", Expression()));
      if (!Sees({"="}, 1)) return Add(call, Expression());
      const std::string& name = Name();
      Take();
      Add(call, Make(Syntax::kKeyword, name, Expression()));
    });
  }

  Node Postfix() {
    Node node = Primary();
    while (Sees({".", "["})) {
      if (Take().text == "[") {
        node = Subscript(std::move(node));
      } else if (Sees({"("}, 1)) {
        node = Make(Syntax::kMethod, Name(), std::move(node));
        Arguments(node);
      } else {
        Node key = next().kind == Token::Kind::kNumber ? Primary() : Literal(Text(Name()));
        node = Make(Syntax::kIndex, "", std::move(node), std::move(key));
      }
    }
    return node;
  }

  Node Subscript(Node object) {
    Node node = Make(Syntax::kIndex, "", std::move(object), Sees({":"}) ? Literal() : Expression());
    if (Sees({":"})) {
      node.kind = Syntax::kSlice;
      for (int i = 0; i < 2; ++i) Add(node, Accept(":") && !Sees({":", "]"}) ? Expression() : Literal());
    }
    Require("]");
    return node;
  }

  Node Primary() {
    if (next().kind == Token::Kind::kNumber) return Literal(ParseJson(Take().text));
    if (next().kind == Token::Kind::kString) {
      Text text;
      while (next().kind == Token::Kind::kString) text.Append(Take().text);
      return Literal(std::move(text));
    }
    if (Sees({"true", "True", "false", "False"})) return Literal(Take().text.size() == 4);
    if (Accept("none") || Accept("None")) return Literal(nullptr);
    if (Accept("(")) {
      Node inner = Sees({")"}) ? Make(Syntax::kList) : Tuple();
      Require(")");
      return inner;
    }
    Node node = Make(Sees({"["}) ? Syntax::kList : Sees({"{"}) ? Syntax::kDict : Syntax::kName);
    if (Accept("[")) {
      Items("]", [&] { Add(node, Expression()); });
    } else if (Accept("{")) {
      Items("}", [&] {
        Add(node, Expression());
        Require(":");
        Add(node, Expression());
      });
    } else {
      if (next().kind != Token::Kind::kName) Expected("an expression");
      node.name = Name();
      if (!Sees({"("})) return node;
      node.kind = Syntax::kCall;
      Arguments(node);
    }
    return node;
  }

  const std::vector<Token> tokens_;
  size_t position_ = 0;
  int nesting_ = 0;
};

}  // namespace

Node Parse(std::string_view source) { return Parser(source).Block({}); }

}  // namespace preheat::tasks::jinja
