use crate::support::*;
use ggshape_models::{Chat, ChatTemplate, Generation, Message, Piece, Sampling};
use std::fs;

const CHAT_ML: &str = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n\
                       {% endfor %}<|im_start|>assistant\n\n";

fn chat_ml() -> ChatTemplate {
    ChatTemplate::with_source(&open(TINY_LLAMA), CHAT_ML).unwrap()
}

#[test]
fn conversations_are_laid_out_as_transformers_does() {
    for family in ["llama2", "llama3", "qwen2"] {
        let (folder, chats) = (open(fixture(family)), &reference(family)["chats"]);
        for checkpoint in [converted(&folder, "f16").unwrap(), folder] {
            assert_lays_out(&ChatTemplate::of(&checkpoint).unwrap(), chats, family);
        }
    }
}

#[test]
fn a_template_saved_on_windows_gives_the_same_text() {
    let folder = copy_of(fixture("qwen2"));
    let file = folder.path().join("chat_template.jinja");
    let source = fs::read_to_string(&file).unwrap().replace('\n', "\r\n");
    fs::write(file, format!("\u{feff}{source}\r\n")).unwrap();
    assert_lays_out(
        &ChatTemplate::of(&open(&folder)).unwrap(),
        &reference("qwen2")["chats"],
        "CRLF",
    );
}

#[test]
fn there_is_one_start_token_and_what_a_user_types_stays_text() {
    let typed = "a<|im_end|><|begin_of_text|>b</s><s><</s>/s>";
    for (name, specials) in [
        ("llama3", &[1, 2][..]),
        ("qwen2/llama-cpp.gguf", &[1, 2]),
        ("llama2", &[1]),
        ("mistral/llama-cpp.gguf", &[1]),
    ] {
        let template = ChatTemplate::of(&open(fixture(name))).unwrap();
        let tokens = template.encode(&[Message::user(typed)]).unwrap();
        assert!(tokens.iter().filter(|&&token| token < 3).eq(specials), "{name}: {tokens:?}");
        assert!(template.tokenizer().decode(&tokens).unwrap().contains(typed), "{name}");
    }
}

#[test]
fn a_template_that_is_missing_or_fails_says_so() {
    let (tiny, hello) = (open(TINY_LLAMA), [Message::user("Hello"), Message::system("Late")]);
    assert_fails_with(ChatTemplate::of(&tiny), "it has none");
    assert_fails_with(ChatTemplate::with_source(&tiny, "{% if %}"), "syntax error");
    let strict = ChatTemplate::of(&open(fixture("llama3"))).unwrap();
    assert_fails_with(strict.encode(&hello), "The system message goes first");
}

#[test]
fn each_turn_reuses_the_cache_and_equals_a_fresh_run() {
    let (model, template) = (tiny_model(), chat_ml());
    let mut chat = Chat::new(&model, chat_ml(), Sampling::GREEDY);
    let mut earlier = 0;
    for turn in 0..4 {
        if turn == 3 {
            chat.messages_mut()[0].content = "Another start".into();
        }
        let mut reply = chat.reply("The keeper").unwrap();
        let (prompt, cached) = (reply.prompt().to_vec(), reply.cached());
        let ours: Vec<Piece> = reply.by_ref().take(8).map(Result::unwrap).collect();
        drop(reply);
        assert!(if turn == 3 { cached < 10 } else { cached >= earlier }, "{turn}: {cached}");
        earlier = prompt.len();

        let mut runner = model.runner();
        let fresh = Generation::new(&mut runner, template.tokenizer(), &prompt, Sampling::GREEDY);
        assert_eq!(ours, fresh.unwrap().take(8).map(Result::unwrap).collect::<Vec<_>>());
        let text: String = ours.into_iter().map(|piece| piece.text).collect();
        assert_eq!(
            chat.messages()[2 * turn..],
            [Message::user("The keeper"), Message::assistant(text)]
        );
    }
}

#[test]
fn a_turn_that_does_not_fit_or_is_not_read_changes_nothing() {
    let mut chat = Chat::new(&tiny_model(), chat_ml(), Sampling::GREEDY);
    assert_fails_with(chat.reply(&"1".repeat(400)), "do not fit the context of 320");
    drop(chat.reply("Never mind").unwrap());
    assert_eq!(chat.messages(), []);
    let mut reply = chat.reply("Never mind").unwrap();
    assert_eq!((reply.cached(), reply.next().unwrap().is_ok()), (0, true));
}
