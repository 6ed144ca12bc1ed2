from textcnn_keras.cli import main

main()
