// Chats with a language model. Each line of input is a turn. An app calls the same methods, off its main thread.
import java.io.File
import org.preheat.Generator
import org.preheat.Options
import org.preheat.Settings
import org.preheat.Tokenizer

fun main(args: Array<String>) {
    require(args.size == 3) { "usage: Chat MODEL TOKENIZER_FOLDER CACHE_FOLDER" }
    val (model, folder, cache) = args.map { File(it) }
    Tokenizer.open(folder, cache).use { tokenizer ->
        Generator.open(model, tokenizer, Options().cacheDir(cache)).use { generator ->
            for (line in generateSequence { readLine() }) {
                for (piece in generator.chat(line, Settings().maxTokens(256))) print(piece.text)
                println()
            }
        }
    }
}
