// An interpreter for a small language, written as ordinary C++: containers, virtual calls, smart
// pointers and closures, with exceptions for every error.

// Each template is instantiated here. Otherwise libstdc++ counts on an inliner, which no contender
// runs, for functions that its library lacks.
#include <version>
#undef _GLIBCXX_EXTERN_TEMPLATE
#define _GLIBCXX_EXTERN_TEMPLATE 0

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <utility>
#include <variant>
#include <vector>

namespace {
struct SyntaxError : std::runtime_error {
  size_t position;
  SyntaxError(const std::string &what, size_t position)
      : std::runtime_error(what + " at " + std::to_string(position)), position(position) {}
};

struct TypeError : std::logic_error {
  using std::logic_error::logic_error;
};

using List = std::vector<int64_t>;
using Value = std::variant<int64_t, std::string, List>;

template <typename T> const T &as(const Value &value, const char *wanted) {
  if (const T *held = std::get_if<T>(&value))
    return *held;
  throw TypeError(std::string("expected ") + wanted);
}

int64_t number(const Value &value) { return as<int64_t>(value, "a number"); }

enum class Kind { Number, Text, Name, Sign, End };

struct Token {
  Kind kind;
  std::string text;
  size_t position;
};

std::vector<Token> tokenize(const std::string &source) {
  std::vector<Token> tokens;
  for (size_t at = 0; at < source.size();) {
    size_t start = at;
    auto take = [&](Kind kind, auto belongs) {
      while (at < source.size() && belongs(source[at]))
        ++at;
      tokens.push_back({kind, source.substr(start, at - start), start});
    };
    if (std::isspace(source[at])) {
      ++at;
    } else if (std::isdigit(source[at])) {
      take(Kind::Number, [](char c) { return std::isdigit(c); });
    } else if (std::isalpha(source[at])) {
      take(Kind::Name, [](char c) { return std::isalnum(c); });
    } else if (source[at] == '\'') {
      start = ++at;
      take(Kind::Text, [](char c) { return c != '\''; });
      if (at++ == source.size())
        throw SyntaxError("the text has no end", start);
    } else {
      tokens.push_back({Kind::Sign, std::string(1, source[at++]), start});
    }
  }
  tokens.push_back({Kind::End, "", source.size()});
  return tokens;
}

using Builtin = std::function<Value(std::vector<Value> &)>;

class Scope {
  std::vector<std::map<std::string, Value>> frames{1};

public:
  std::unordered_map<std::string, Builtin> functions;

  // Leaves its frame when an exception passes, too.
  struct Frame {
    Scope &scope;
    explicit Frame(Scope &scope) : scope(scope) { scope.frames.emplace_back(); }
    ~Frame() { scope.frames.pop_back(); }
  };

  void set(const std::string &name, Value value) { frames.back()[name] = std::move(value); }

  const Value &get(const std::string &name) const {
    auto frame = std::find_if(frames.rbegin(), frames.rend(),
                              [&](const auto &names) { return names.count(name); });
    if (frame == frames.rend())
      throw std::out_of_range("no variable " + name);
    return frame->at(name);
  }
};

struct Node {
  virtual ~Node() = default;
  virtual Value evaluate(Scope &scope) const = 0;
};
using Tree = std::unique_ptr<Node>;

struct Constant : Node {
  Value value;
  explicit Constant(Value value) : value(std::move(value)) {}
  Value evaluate(Scope &) const override { return value; }
};

struct Variable : Node {
  std::string name;
  explicit Variable(std::string name) : name(std::move(name)) {}
  Value evaluate(Scope &scope) const override { return scope.get(name); }
};

struct Binary : Node {
  char sign;
  Tree left, right;
  Binary(char sign, Tree left, Tree right)
      : sign(sign), left(std::move(left)), right(std::move(right)) {}

  Value evaluate(Scope &scope) const override {
    Value a = left->evaluate(scope), b = right->evaluate(scope);
    if (sign == '+' && std::holds_alternative<std::string>(a))
      return std::get<std::string>(a) + as<std::string>(b, "text");
    int64_t x = number(a), y = number(b);
    if ((sign == '/' || sign == '%') && y == 0)
      throw std::domain_error("division by zero");
    switch (sign) {
    case '+':
      return x + y;
    case '-':
      return x - y;
    case '*':
      return x * y;
    case '/':
      return x / y;
    case '%':
      return x % y;
    default:
      return int64_t(x < y);
    }
  }
};

struct Call : Node {
  std::string name;
  std::vector<Tree> arguments;
  explicit Call(std::string name) : name(std::move(name)) {}

  Value evaluate(Scope &scope) const override {
    if (name == "if")
      return arguments.at(number(arguments.at(0)->evaluate(scope)) ? 1 : 2)->evaluate(scope);
    if (name == "try") {
      try {
        return arguments.at(0)->evaluate(scope);
      } catch (const std::domain_error &) {
        return arguments.at(1)->evaluate(scope);
      }
    }
    std::vector<Value> values;
    for (const Tree &argument : arguments)
      values.push_back(argument->evaluate(scope));
    return scope.functions.at(name)(values);
  }
};

class Parser {
  std::vector<Token> tokens;
  size_t next = 0;

  std::optional<char> accept(const std::string &signs) {
    const Token &token = tokens[next];
    if (token.kind != Kind::Sign || signs.find(token.text) == std::string::npos)
      return std::nullopt;
    ++next;
    return token.text[0];
  }

  void expect(const std::string &sign) {
    if (!accept(sign))
      throw SyntaxError("expected " + sign, tokens[next].position);
  }

  Tree operand() {
    if (accept("(")) {
      Tree inner = expression();
      expect(")");
      return inner;
    }
    const Token &token = tokens[next++];
    if (token.kind == Kind::Number)
      return std::make_unique<Constant>(int64_t(std::stoll(token.text)));
    if (token.kind == Kind::Text)
      return std::make_unique<Constant>(token.text);
    if (token.kind != Kind::Name)
      throw SyntaxError("expected a value", token.position);
    if (!accept("("))
      return std::make_unique<Variable>(token.text);
    auto call = std::make_unique<Call>(token.text);
    do
      call->arguments.push_back(expression());
    while (accept(","));
    expect(")");
    return call;
  }

  Tree expression(size_t level = 0) {
    static const char *const signs[] = {"<", "+-", "*/%"};
    if (level == std::size(signs))
      return operand();
    Tree tree = expression(level + 1);
    while (auto sign = accept(signs[level]))
      tree = std::make_unique<Binary>(*sign, std::move(tree), expression(level + 1));
    return tree;
  }

public:
  static Tree parse(const std::string &source) {
    Parser parser;
    parser.tokens = tokenize(source);
    Tree tree = parser.expression();
    if (parser.tokens[parser.next].kind != Kind::End)
      throw SyntaxError("expected the end", parser.tokens[parser.next].position);
    return tree;
  }
};

void define(Scope &scope, const std::string &name, std::vector<std::string> parameters,
            const std::string &source) {
  std::shared_ptr<Node> body = Parser::parse(source);
  scope.functions[name] = [&scope, parameters, body](std::vector<Value> &values) {
    if (values.size() != parameters.size())
      throw TypeError("wrong number of arguments");
    Scope::Frame frame(scope);
    for (size_t index = 0; index < values.size(); ++index)
      scope.set(parameters[index], std::move(values[index]));
    return body->evaluate(scope);
  };
}

void defineLibrary(Scope &scope) {
  scope.functions["scatter"] = [](std::vector<Value> &values) -> Value {
    List list(number(values.at(0)));
    std::generate(list.begin(), list.end(), [n = 1]() mutable { return n = n * 75 % 65537; });
    return list;
  };
  scope.functions["sort"] = [](std::vector<Value> &values) -> Value {
    List list = as<List>(values.at(0), "a list");
    std::sort(list.begin(), list.end());
    return list;
  };
  scope.functions["sum"] = [](std::vector<Value> &values) -> Value {
    const List &list = as<List>(values.at(0), "a list");
    return std::accumulate(list.begin(), list.end(), int64_t(0));
  };
  scope.functions["at"] = [](std::vector<Value> &values) -> Value {
    return as<List>(values.at(0), "a list").at(number(values.at(1)));
  };
  scope.functions["text"] = [](std::vector<Value> &values) -> Value {
    return std::to_string(number(values.at(0)));
  };
  define(scope, "fib", {"n"}, "if(n < 2, n, fib(n - 1) + fib(n - 2))");
  define(scope, "gcd", {"a", "b"}, "if(b, gcd(b, a % b), a)");
  define(scope, "fall", {"n"}, "if(n, fall(n - 1), 1 / n)");
  define(scope, "count", {"n"}, "if(n, count(n - 1) + ',' + text(n), '0')");
}

struct Checksum {
  uint64_t state = 0;
  void operator()(int64_t value) { state = state * 1099511628211u + value; }
  void operator()(const std::string &text) {
    std::for_each(text.begin(), text.end(), std::ref(*this));
  }
  void operator()(const List &list) { std::for_each(list.begin(), list.end(), std::ref(*this)); }
};
} // namespace

// Evaluates each line `rounds` times, and gives a checksum of the values and the errors.
extern "C" uint64_t workload(int rounds) {
  const std::vector<std::string> lines = {"fib(12) * (round + 1)",
                                          "gcd(832040, 514229 + round)",
                                          "sort(scatter(300))",
                                          "sum(scatter(500)) % 97",
                                          "count(30)",
                                          "try(fall(8), 42)",
                                          "fall(3)",
                                          "at(scatter(4), 9)",
                                          "1 + 'one'",
                                          "fib(1, 2)",
                                          "missing + 1",
                                          "(1 + 2",
                                          "'open",
                                          "3 * * 4"};
  Scope scope;
  defineLibrary(scope);
  Checksum checksum;
  for (int round = 0; round < rounds; ++round) {
    scope.set("round", int64_t(round));
    for (const std::string &line : lines) {
      try {
        std::visit(checksum, Parser::parse(line)->evaluate(scope));
      } catch (const SyntaxError &error) {
        checksum(error.position);
      } catch (const std::exception &error) {
        checksum(error.what());
      }
    }
  }
  return checksum.state;
}
